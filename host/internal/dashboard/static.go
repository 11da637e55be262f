package dashboard

import (
	"cmp"
	"embed"
	"io"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/berth-scheduler/berth/host/internal/uplot"
)

// Path is where a server has the dashboard.
const Path = "/ui/"

// contentPolicy lets only the dashboard's own files run, and no other site frame it.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

//go:embed static
var staticFiles embed.FS

var chartFiles = map[string]string{"uplot/uplot.js": uplot.JS, "uplot/uplot.css": uplot.CSS, "uplot/LICENSE": uplot.Licence}

// contentTypes does not depend on the machine's own table, as package mime does.
var contentTypes = map[string]string{".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}

// ServeStatic answers a request for one of the files that need no token, and reports whether it was one.
func ServeStatic(w http.ResponseWriter, r *http.Request) bool {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	if r.URL.Path == "/" || r.URL.Path+"/" == Path {
		// A relative address stays right behind a proxy that adds a prefix.
		w.Header().Set("Location", Path[1:])
		w.WriteHeader(http.StatusFound)
		return true
	}
	name, inside := strings.CutPrefix(r.URL.Path, Path)
	if !inside {
		return false
	}
	name = cmp.Or(name, "index.html")
	content, found := staticFile(name)
	if found {
		SetHeaders(w, name)
		_, _ = io.WriteString(w, content) // nobody is left to tell
	}
	return found
}

func staticFile(name string) (content string, found bool) {
	if content, found = chartFiles[name]; found {
		return content, true
	}
	data, err := fs.ReadFile(staticFiles, "static/"+name)
	return string(data), err == nil
}

// SetHeaders says what a file is, by its name, and what a browser may do with it.
func SetHeaders(w http.ResponseWriter, name string) {
	w.Header().Set("Content-Type", cmp.Or(contentTypes[path.Ext(name)], "text/plain")+"; charset=utf-8")
	w.Header().Set("Content-Security-Policy", contentPolicy)
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	w.Header().Set("Referrer-Policy", "no-referrer")
}

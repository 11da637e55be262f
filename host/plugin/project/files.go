package project

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"github.com/berth-scheduler/berth"
)

//go:embed all:templates
var templates embed.FS

// files gathers the project: its language's frame, the strategy and its test, and the SDK.
func (p Project) files() (files, error) {
	f, root := files{}, "templates/"+string(p.Language)
	err := errors.Join(
		f.copy(templates, root+"/project", "."),
		f.copy(templates, "templates/README.md.tmpl", "README.md.tmpl"),
		f.render(p),
		f.copy(berth.Source, "LICENSE", sdkFolder+"/LICENSE"))
	starter := root + "/roles/" + string(p.Role)
	switch p.Language {
	case Go:
		err = errors.Join(err, f.addGo(p))
	case Rust:
		err = errors.Join(err, f.copy(templates, starter+".rs", p.Edit), f.copy(berth.Source, "sdk/rust", sdkFolder))
	case AssemblyScript:
		err = errors.Join(err,
			f.copy(templates, starter+".ts", p.Edit), f.copy(templates, starter+".test.ts", "assembly/strategy.test.ts"),
			f.copy(berth.Source, "sdk/assemblyscript", sdkFolder))
	}
	return f, err
}

// copy adds a file or folder under a new name.
func (f files) copy(source fs.FS, from, to string) error {
	return fs.WalkDir(source, from, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			f[path.Join(to, strings.TrimPrefix(name, from))], err = fs.ReadFile(source, name)
		}
		return err
	})
}

// render replaces each NAME.tmpl by NAME. The suffix also keeps Go from taking a
// template's go.mod for the start of another module, which could not be embedded.
func (f files) render(p Project) error {
	for name, text := range f {
		target, isTemplate := strings.CutSuffix(name, ".tmpl")
		if !isTemplate {
			continue
		}
		var out bytes.Buffer
		if err := template.Must(template.New(name).Parse(string(text))).Execute(&out, p); err != nil {
			return err
		}
		f[target] = out.Bytes()
		delete(f, name)
	}
	return nil
}

var (
	packageName    = regexp.MustCompile(`(?m)^(package|// Package) \w+`)
	nameAndVersion = regexp.MustCompile(`(sdk\.Define\w+)\("[^"]*", "[^"]*"`)
)

// addGo adds a shipped strategy under the project's name, and the SDK. Berth's own
// go.mod and go.sum come along, to pin what a build as a process needs.
func (f files) addGo(p Project) error {
	shipped, kit := files{}, files{}
	err := errors.Join(
		shipped.copy(berth.Source, "plugins/"+p.From, "."), kit.copy(berth.Source, "sdk", sdkFolder+"/sdk"),
		f.copy(berth.Source, "go.mod", sdkFolder+"/go.mod"), f.copy(berth.Source, "go.sum", "go.sum"))
	for name, text := range kit {
		if isGoSource(name) {
			f[name] = text
		}
	}
	for name, text := range shipped {
		switch {
		case name == "basic_test.go": // the one test that needs nothing but the SDK
			name = "strategy_test.go"
		case !isGoSource(name):
			continue
		case nameAndVersion.Match(text):
			name = p.Edit
		}
		text = packageName.ReplaceAll(text, []byte("$1 strategy"))
		f[name] = nameAndVersion.ReplaceAll(text, []byte(`$1("`+p.Name+`", "0.1.0"`))
	}
	return err
}

func isGoSource(name string) bool {
	return strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go")
}

// files is the content of a project, by path.
type files map[string][]byte

func (f files) write(dir string) error {
	var taken []string
	for name := range f {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			taken = append(taken, name)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if len(taken) > 0 {
		return fmt.Errorf("%s exists already, and nothing is overwritten: name a new folder", filepath.Join(dir, slices.Min(taken)))
	}
	for name, content := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			return err
		}
	}
	return nil
}

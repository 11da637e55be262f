package server

import (
	"net/http"

	"github.com/berth-scheduler/berth/host/internal/dashboard"
)

// addDashboard adds the pages. They are no part of the REST API, and so not in its document.
func (s *Server) addDashboard() {
	s.mux.HandleFunc("GET "+dashboard.Path+"pages/{page}", func(w http.ResponseWriter, r *http.Request) {
		page, err := dashboard.Render(r.Context(), s.service(r.Context()), r.PathValue("page"), r.URL.Query())
		if err != nil {
			writeError(r.Context(), w, err)
			return
		}
		dashboard.SetHeaders(w, "page.html")
		_, _ = w.Write(page) // nobody is left to tell
	})
}

// serveDashboardFile answers for the dashboard's files that need no token, and reports whether it has.
func serveDashboardFile(w http.ResponseWriter, r *http.Request) bool {
	served := dashboard.ServeStatic(w, r)
	if served {
		r.Pattern = "GET " + dashboard.Path
	}
	return served
}

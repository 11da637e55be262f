package server

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/rest"
)

var errDeposed = api.ErrUnavailable.Errorf("this server is no longer the leader")

// sendOn answers for a standby, and reports whether it has. It asks for no
// token, since the leader may have made one that has not reached the standby.
func sendOn(w http.ResponseWriter, r *http.Request, now host.Leadership) bool {
	probe := isHealthCheck(r)
	if now.Standby == nil {
		if probe && now.Leader != "" {
			w.Header().Set(rest.LeaderHeader, now.Leader)
		}
		return false
	}
	if r.URL.Path == "/metrics" {
		return false
	}
	w.Header().Set(rest.LeaderHeader, cmp.Or(now.Leader, rest.NoLeader))
	switch {
	case probe && r.URL.Query().Has("standby") && now.Leader != "":
		writeJSON(w, http.StatusOK, health{"standby"})
	case probe || now.Leader == "":
		writeUnread(w, r, now.Standby)
	default:
		if r.ContentLength != 0 {
			w.Header().Set("Connection", "close")
		}
		w.Header().Set("Location", strings.TrimSuffix(now.Leader, "/")+r.URL.RequestURI())
		writeJSON(w, http.StatusTemporaryRedirect, explain(r.Context(), now.Standby))
	}
	return true
}

func isHealthCheck(r *http.Request) bool {
	return r.URL.Path == "/healthz" && (r.Method == http.MethodGet || r.Method == http.MethodHead)
}

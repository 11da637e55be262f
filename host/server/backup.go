package server

import (
	"net/http"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/berth-scheduler/berth/host/internal/engine/access"
)

const backupType = "application/octet-stream"

func (s *Server) addBackupRoute() {
	file := &huma.Response{
		Description: "A file for berth restore",
		Content:     map[string]*huma.MediaType{backupType: {Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}},
	}
	handle(s, operation("backup", "GET /v1/backup", "Copy all that is stored, as of one moment"), file, func(w http.ResponseWriter, r *http.Request, _ *nothing) {
		var backup []byte
		err := access.Admin(sessionOf(r.Context()).User, "take a backup")
		if err == nil {
			backup, err = s.berth.Backup(r.Context())
		}
		if err != nil {
			s.answer(w, r, nil, err)
			return
		}
		w.Header().Set("Content-Type", backupType)
		w.Header().Set("Content-Length", strconv.Itoa(len(backup)))
		_, _ = w.Write(backup) // the client sees by the length that it was cut short
	})
}

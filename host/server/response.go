package server

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/rest"
)

// A response notes its status, and gives up on a client that has stopped
// reading. One deadline for the whole would cut off streams and slow links.
type response struct {
	http.ResponseWriter
	stall  time.Duration
	status int
}

func newResponse(w http.ResponseWriter, stall time.Duration) *response {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	return &response{ResponseWriter: w, stall: stall, status: http.StatusOK}
}

func (w *response) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *response) WriteHeader(status int) {
	w.status = status
	w.ResponseWriter.WriteHeader(status)
}

func (w *response) Write(p []byte) (written int, err error) {
	for part := range slices.Chunk(p, 256<<10) {
		// An embedder's writer may have no deadlines.
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.stall))
		n, err := w.ResponseWriter.Write(part)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	text, err := json.Marshal(body)
	if err != nil {
		writeError(context.Background(), w, err)
		return
	}
	w.Header().Set("Content-Type", jsonType)
	w.WriteHeader(status)
	_, _ = w.Write(append(text, '\n')) // nobody is left to tell
}

func writeError(ctx context.Context, w http.ResponseWriter, err error) {
	refusal := explain(ctx, err)
	switch refusal.Code {
	case api.ErrOverloaded, api.ErrUnavailable:
		w.Header().Set("Retry-After", "1")
	case api.ErrUnauthenticated:
		w.Header().Set("WWW-Authenticate", `Bearer realm="berth"`)
	}
	writeJSON(w, rest.Status(refusal.Code), refusal)
}

// writeUnread refuses a request without waiting for the rest of its body.
func writeUnread(w http.ResponseWriter, r *http.Request, err error) {
	if r.ContentLength != 0 {
		w.Header().Set("Connection", "close")
	}
	writeError(r.Context(), w, err)
}

// explain gives any error a code, and a cancellation its cause.
func explain(ctx context.Context, err error) *api.Error {
	if errors.Is(err, context.Canceled) && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	code, ok := errors.AsType[api.Code](err)
	switch {
	case ok:
	case errors.Is(err, context.Canceled):
		code = api.ErrOutcomeUnknown
	default:
		code = rest.ErrInternal
	}
	return &api.Error{Code: code, Message: err.Error()}
}

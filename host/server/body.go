package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync/atomic"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/rest"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

// bodyBudget bounds the bodies of all requests in progress together.
const bodyBudget = 2 * rest.MaxBodyBytes

var errTooLarge = api.ErrTooLarge.Errorf("the request body is larger than %d MiB: send fewer objects at a time", rest.MaxBodyBytes>>20)

// A meteredBody takes from the budget as bytes arrive, so that a client which
// announces much and sends little keeps nobody out.
type meteredBody struct {
	body io.Reader
	// taken is this body's part of total.
	taken int64
	total *atomic.Int64
}

func (m *meteredBody) Read(p []byte) (int, error) {
	n, err := m.body.Read(p)
	m.taken += int64(n)
	switch total := m.total.Add(int64(n)); {
	case m.taken > rest.MaxBodyBytes:
		return 0, errTooLarge
	case total > bodyBudget:
		return 0, api.ErrOverloaded.Errorf("the server is busy with other large requests: try again shortly")
	}
	return n, err
}

// release is called once the request is answered, since what was decoded lives as long.
func (m *meteredBody) release() { m.total.Add(-m.taken) }

// text reads the body as UTF-8 without a byte order mark.
func (m *meteredBody) text(r *http.Request) ([]byte, error) {
	if r.ContentLength > rest.MaxBodyBytes {
		return nil, errTooLarge
	}
	text, err := io.ReadAll(transform.NewReader(m, unicode.BOMOverride(transform.Nop)))
	if _, coded := errors.AsType[api.Code](err); err == nil || coded {
		return text, err
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, api.ErrInvalid.Errorf("the request body did not arrive within %v", requestTimeout)
	}
	return nil, api.ErrInvalid.Errorf("reading the request body: %v", err)
}

// decode reads a value as strictly as a manifest.
func decode[T any](text []byte) (value T, err error) {
	node, err := tree.ParseJSON(text)
	if err == nil {
		if problems := tree.Bind(&node, &value); len(problems) > 0 {
			err = problems[0]
		}
	}
	if err != nil {
		return value, api.ErrInvalid.Errorf("%v", err)
	}
	return value, nil
}

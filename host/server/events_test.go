package server

import (
	"bufio"
	"fmt"
	"io"
	"iter"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
)

func (f *fixture) open(req *http.Request) *bufio.Reader {
	resp, err := http.DefaultClient.Do(req)
	require.NoError(f.t, err)
	f.t.Cleanup(func() { resp.Body.Close() })
	require.Equal(f.t, http.StatusOK, resp.StatusCode)
	return bufio.NewReader(resp.Body)
}

func (f *fixture) follow(token string) *bufio.Reader {
	return f.open(f.request(token, fmt.Sprint("GET /v1/events?after=", f.seq()), nil))
}

func line(t *testing.T, stream *bufio.Reader) string {
	text, err := stream.ReadString('\n')
	require.NoError(t, err)
	return text
}

func remainder(t *testing.T, stream *bufio.Reader) string {
	text, err := io.ReadAll(stream)
	require.NoError(t, err)
	return strings.TrimSpace(string(text))
}

func TestStreamIsLiveAndKeptAlive(t *testing.T) {
	f := start(t, host.Options{}, Options{StallTimeout: 2 * time.Second})
	stream := f.follow(f.admin)
	f.apply(&api.Pool{Name: "p"})
	next := line(t, stream)
	for next == "\n" {
		next = line(t, stream)
	}
	assert.Contains(t, next, `"type":"created","kind":"Pool","name":"p"`)
	assert.Equal(t, "\n", line(t, stream))
}

func TestServerSentEventsResumeFromLastEventID(t *testing.T) {
	f := start(t, host.Options{}, Options{})
	f.apply(&api.Pool{Name: "a"}, &api.Pool{Name: "b"})
	req := f.request(f.admin, "GET /v1/events?after=0&follow=false", nil)
	req.Header.Set("Accept", "text/event-stream")
	req.Header.Set("Last-Event-ID", fmt.Sprint(f.seq()-1))
	r := f.send(req)
	assert.Equal(t, "text/event-stream", r.header.Get("Content-Type"))
	assert.Regexp(t, fmt.Sprintf(`^id: %d\ndata: \{.*"name":"b".*\}\n\n$`, f.seq()), r.body)
}

func TestStreamEndsWithItsToken(t *testing.T) {
	f := start(t, host.Options{}, Options{})
	token := f.token("ann", api.RoleViewer, 0)
	stream := f.follow(token.Secret)
	require.NoError(t, f.berth.RevokeToken(t.Context(), token.ID))
	f.apply(&api.Pool{Name: "secret"})
	text := remainder(t, stream)
	assert.Contains(t, text, `{"error":{"code":"unauthenticated","message":"the token was revoked"}}`)
	assert.NotContains(t, text, "secret")

	// On a slow machine the token may expire before the stream opens, which says the same.
	r := f.call(f.token("ann", api.RoleViewer, api.Duration(time.Second)).Secret, "GET /v1/events", "")
	assert.Regexp(t, `"code":"unauthenticated","message":"[^"]*expired`, r.body)
}

func TestShutdownEndsStreams(t *testing.T) {
	f := start(t, host.Options{}, Options{})
	stream := f.follow(f.admin)
	f.shutDown()
	assert.JSONEq(t, `{"error":{"code":"unavailable","message":"the server is shutting down"}}`, remainder(t, stream))
}

func TestStalledReaderIsDroppedAndDelaysNobody(t *testing.T) {
	f := start(t, host.Options{KeepEvents: 1_000_000}, Options{StallTimeout: 200 * time.Millisecond})
	f.follow(f.admin)
	// Far more than the buffers of a connection hold.
	name := strings.Repeat("n", 200)
	f.apply(&api.Host{Name: name, Capacity: api.Resources{api.CPU: api.Unlimited}}, &api.Job{Name: name, Count: new(50_000), Size: api.Resources{api.CPU: 1}})
	assert.Eventually(t, func() bool {
		return strings.Contains(f.call(f.admin, "GET /metrics", "").body, `berth_http_requests_total{route="GET /v1/events",status="200"} 1`)
	}, time.Minute, 50*time.Millisecond)
}

func TestClientFollowsAcrossARestart(t *testing.T) {
	f := start(t, host.Options{}, Options{})
	f.apply(&api.Pool{Name: "before"})
	next, stop := iter.Pull2(f.client(f.admin).Events(t.Context(), api.EventQuery{Tail: 1, Follow: true}))
	defer stop()
	expect := func(name string) {
		event, err, _ := next()
		require.NoError(t, err)
		assert.Equal(t, name, event.Name)
	}
	expect("before")
	f.shutDown()
	f.apply(&api.Pool{Name: "while-down"}, &api.Pool{Name: "also-while-down"})
	f.Server = New(f.berth, Options{})
	f.listen(strings.TrimPrefix(f.url, "http://"))
	expect("while-down")
	expect("also-while-down")
	f.apply(&api.Pool{Name: "after"})
	expect("after")
}

func TestClientHearsThatEventsAreGone(t *testing.T) {
	f := start(t, host.Options{KeepEvents: 1}, Options{})
	f.apply(&api.Pool{Name: "a"}, &api.Pool{Name: "b"})
	var last error
	for _, last = range f.client(f.admin).Events(t.Context(), api.EventQuery{After: new(uint64(0)), Follow: true}) {
		require.Error(t, last)
	}
	assert.ErrorIs(t, last, api.ErrGone)
}

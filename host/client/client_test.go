package client

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/rest"
)

// These tests are of servers and proxies that misbehave. Package server tests the client against Berth.

func clientOf(t *testing.T, handler http.HandlerFunc) (*Client, *httptest.Server) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	c, err := New(Options{Server: server.URL + "/", Token: " secret\r\n"})
	require.NoError(t, err)
	return c, server
}

func TestServerURLs(t *testing.T) {
	for given, want := range map[string]string{
		"127.0.0.1:7420":           "http://127.0.0.1:7420",
		"localhost:7420":           "http://localhost:7420",
		"HTTP://[::1]:7420":        "http://[::1]:7420",
		"berth.example:7420":       "https://berth.example:7420",
		"https://example.com/path": "https://example.com/path",
	} {
		got, err := parseServer(given)
		require.NoError(t, err)
		assert.Equal(t, want, got.String())
	}
	for given, want := range map[string]string{"": "not a URL", "http://berth.example": "needs https", "ftp://localhost": "https://"} {
		_, err := parseServer(given)
		assert.ErrorContains(t, err, want)
	}
}

func TestOverloadIsWaitedOut(t *testing.T) {
	var bodies []string
	c, _ := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		body, _ := io.ReadAll(r.Body)
		if bodies = append(bodies, string(body)); len(bodies) < 3 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		fmt.Fprint(w, `{"results":[{"ok":true}]}`)
	})
	results, err := c.Delete(t.Context(), []api.Ref{{Kind: api.KindJob, Name: "j"}}, api.DeleteOptions{})
	require.NoError(t, err)
	assert.True(t, results[0].OK)
	assert.Equal(t, strings.Repeat(`[{"kind":"Job","name":"j"}]`, 3), strings.Join(bodies, ""))
	assert.Equal(t, 7*time.Second, retryAfter("7"))
}

func TestLongOverloadIsReported(t *testing.T) {
	c, _ := clientOf(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := c.Tokens(t.Context())
	assert.ErrorIs(t, err, api.ErrOverloaded)
}

func TestWriteWithoutAnAnswerHasAnUnknownOutcome(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "\x1b[31mproxy", http.StatusBadGateway) },
	} {
		c, _ := clientOf(t, handler)
		err := c.EndTask(t.Context(), api.TaskEnd{})
		assert.ErrorIs(t, err, api.ErrOutcomeUnknown)
		assert.NotContains(t, err.Error(), "\x1b")
		_, err = c.Tokens(t.Context())
		assert.ErrorIs(t, err, api.ErrUnavailable)
	}
}

func TestRefusedConnectionSaysWhatToDo(t *testing.T) {
	c, server := clientOf(t, nil)
	server.Close()
	err := c.EndTask(t.Context(), api.TaskEnd{})
	assert.ErrorIs(t, err, api.ErrUnavailable)
	assert.ErrorContains(t, err, "berth serve")
	var last error
	for _, last = range c.Events(t.Context(), api.EventQuery{Follow: true}) {
		require.Error(t, last)
	}
	assert.ErrorContains(t, last, server.URL)
}

func TestLongListIsSentInParts(t *testing.T) {
	var sizes []int
	c, _ := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		var results []api.Result
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&results))
		sizes = append(sizes, len(results))
		assert.NoError(t, json.NewEncoder(w).Encode(rest.Results{Results: results}))
	})
	refs := make([]api.Ref, rest.MaxObjects+1)
	refs[rest.MaxObjects].Name = "last"
	results, err := c.Delete(t.Context(), refs, api.DeleteOptions{})
	require.NoError(t, err)
	assert.Equal(t, []int{rest.MaxObjects, 1}, sizes)
	assert.Equal(t, "last", results[rest.MaxObjects].Name)

	large := make([]byte, bytesPerRequest/2+1)
	assert.Equal(t, 1, fitting([][]byte{large, large}))
}

func TestStreamResumesAfterHalfALine(t *testing.T) {
	c, _ := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Query().Get("after") {
		case "":
			fmt.Fprint(w, "{\"seq\":1}\n\n{\"seq\":2}\n{\"seq\":3,\"na")
		case "2":
			fmt.Fprint(w, "{\"seq\":3}\n{\"error\":{\"code\":\"unauthenticated\"}}\n")
		}
	})
	var seqs []uint64
	var last error
	for event, err := range c.Events(t.Context(), api.EventQuery{Follow: true}) {
		seqs, last = append(seqs, event.Seq), err
	}
	assert.Equal(t, []uint64{1, 2, 3, 0}, seqs)
	assert.ErrorIs(t, last, api.ErrUnauthenticated)
}

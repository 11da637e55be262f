package client

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/rest"
)

// A trio stands in for three servers that share a store.
type trio struct {
	servers [3]*httptest.Server
	// leader and frozen are indexes, or -1.
	leader, frozen atomic.Int32
	// served counts what reached the leader, and probes the checks of health.
	served, probes atomic.Int32
	// serve, if set, answers in the leader's place.
	serve http.HandlerFunc
}

func newTrio(t *testing.T, leader int32) *trio {
	c := &trio{}
	c.leader.Store(leader)
	c.frozen.Store(-1)
	for i := range int32(len(c.servers)) {
		c.servers[i] = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			probe := r.URL.Path == "/healthz"
			if probe {
				assert.Empty(t, r.Header.Get("Authorization"))
				c.probes.Add(1)
			}
			c.answer(i, probe, w, r)
		}))
		t.Cleanup(c.servers[i].Close)
	}
	return c
}

func (c *trio) answer(own int32, probe bool, w http.ResponseWriter, r *http.Request) {
	leader, name := c.leader.Load(), ""
	if leader >= 0 {
		name = c.servers[leader].URL
	}
	if probe || own != leader {
		w.Header().Set(rest.LeaderHeader, cmp.Or(name, rest.NoLeader))
	}
	switch {
	case own == c.frozen.Load():
		<-r.Context().Done()
	case own != leader:
		http.Error(w, `{"code":"unavailable","message":"a standby"}`, http.StatusServiceUnavailable)
	case probe:
	case c.serve != nil:
		c.served.Add(1)
		c.serve(w, r)
	default:
		c.served.Add(1)
		fmt.Fprint(w, "{}")
	}
}

func (c *trio) client(t *testing.T, servers ...int) *Client {
	var urls []string
	for _, i := range servers {
		urls = append(urls, c.servers[i].URL)
	}
	client, err := New(Options{Server: strings.Join(urls, ", ") + ",", Token: "secret"})
	require.NoError(t, err)
	return client
}

func TestStandbySendsTheClientOnOnce(t *testing.T) {
	c := newTrio(t, 2)
	client := c.client(t, 0)
	require.NoError(t, client.EndTask(t.Context(), api.TaskEnd{}))
	c.servers[0].Close()
	require.NoError(t, client.EndTask(t.Context(), api.TaskEnd{}))
	assert.EqualValues(t, 2, c.served.Load())
}

func TestDeadAndFrozenServersArePassedOver(t *testing.T) {
	c := newTrio(t, 2)
	c.servers[0].Close()
	c.frozen.Store(1)
	require.NoError(t, c.client(t, 0, 1, 2).EndTask(t.Context(), api.TaskEnd{}))
}

func TestWriteWaitsForAnElection(t *testing.T) {
	c := newTrio(t, -1)
	go func() {
		for c.probes.Load() < 6 && sleep(t.Context(), 0) == nil { //nolint:revive // the condition waits
		}
		c.leader.Store(1)
	}()
	require.NoError(t, c.client(t, 0, 1, 2).EndTask(t.Context(), api.TaskEnd{}))
	assert.EqualValues(t, 1, c.served.Load())
}

func TestFrozenLeaderIsLeftAndOnlyAReadIsRepeated(t *testing.T) {
	t.Parallel()
	c := newTrio(t, 0)
	client := c.client(t, 0, 1, 2)
	require.NoError(t, client.EndTask(t.Context(), api.TaskEnd{}))

	c.frozen.Store(c.leader.Swap(1))
	_, err := client.Rollback(t.Context(), api.Slot{})
	require.ErrorIs(t, err, api.ErrOutcomeUnknown)
	require.ErrorContains(t, err, errNewLeader.Error())
	assert.EqualValues(t, 1, c.served.Load())

	c.frozen.Store(c.leader.Swap(2))
	_, err = client.Tokens(t.Context())
	require.NoError(t, err)
}

func TestSlowLeaderIsWaitedForUnderEitherOfItsNames(t *testing.T) {
	t.Parallel()
	c := newTrio(t, 0)
	c.serve = func(w http.ResponseWriter, r *http.Request) {
		for enough := c.probes.Load() + 8; c.probes.Load() < enough && sleep(r.Context(), 0) == nil; { //nolint:revive // the condition waits
		}
		fmt.Fprint(w, "{}")
	}
	client, err := New(Options{Server: c.servers[0].URL + "," + c.servers[0].URL + "/"})
	require.NoError(t, err)
	require.NoError(t, client.EndTask(t.Context(), api.TaskEnd{}))
}

func TestLeadersOwnUnavailableIsReported(t *testing.T) {
	c := newTrio(t, 0)
	c.serve = func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"code":"unavailable","message":"the agent is away"}`, http.StatusServiceUnavailable)
	}
	_, err := c.client(t, 0, 1).Log(t.Context(), api.LogQuery{Job: "j"})
	assert.EqualError(t, err, "the agent is away")
}

func TestEachAbsentServerIsNamed(t *testing.T) {
	c := newTrio(t, 0)
	c.servers[0].Close()
	c.servers[1].Close()
	err := c.client(t, 0, 1).EndTask(t.Context(), api.TaskEnd{})
	require.ErrorIs(t, err, api.ErrUnavailable)
	assert.ErrorContains(t, err, c.servers[0].URL)
	assert.ErrorContains(t, err, c.servers[1].URL)
}

func TestTokenIsNotSentOnInTheClear(t *testing.T) {
	for _, c := range []struct {
		standby, leader string
		followed        bool
	}{
		{"https://a.example", "https://b.example", true},
		{"http://127.0.0.1:1", "http://127.0.0.1:2", true},
		{"https://a.example", "http://127.0.0.1:2", false},
		{"http://127.0.0.1:1", "http://b.example", false},
		{"https://a.example", rest.NoLeader, false},
		{"https://a.example", "", false},
	} {
		standby, err := parseServer(c.standby)
		require.NoError(t, err)
		assert.Equal(t, c.followed, namedLeader(finding{seat: seat{standby, c.leader}}) != nil, c)
	}
}

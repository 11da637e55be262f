package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/rest"
)

const (
	// failoverPatience is how long a request waits for there to be a leader.
	failoverPatience = 20 * time.Second
	// maxFailovers bounds the repeats of a request that a leader itself finds unavailable.
	maxFailovers = 3
	// overdue is how late an answer is before the client asks who leads.
	overdue       = time.Second
	probeTimeout  = 5 * time.Second
	firstProbeGap = 50 * time.Millisecond
	maxProbeGap   = 2 * time.Second
)

var errNewLeader = errors.New("another server has become the leader")

// A seat is where requests go.
type seat struct {
	url *url.URL
	// name is the address that the leader advertises, by which two URLs of one server are known. It may be empty.
	name string
}

// A finding is what one server's /healthz said.
type finding struct {
	seat
	// leads is set if it takes writes, and answered if it is at least there.
	leads, answered bool
	err             error
}

// findLeader returns the server that last took writes, or else looks for one.
func (c *Client) findLeader(ctx context.Context) (*seat, error) {
	if known := c.leader.Load(); known != nil {
		return known, nil
	}
	search, cancel := context.WithTimeout(ctx, failoverPatience)
	defer cancel()
	latest := map[string]finding{}
	for found := range c.survey(search) {
		if found.leads {
			c.leader.Store(&found.seat)
			return &found.seat, nil
		}
		if latest[found.url.String()] = found; c.allAbsent(latest) {
			break
		}
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	var reasons []string
	for _, address := range slices.Sorted(maps.Keys(latest)) {
		reasons = append(reasons, latest[address].err.Error())
	}
	return nil, api.ErrUnavailable.Errorf("found no leader:\n  %s", strings.Join(reasons, "\n  "))
}

func (c *Client) allAbsent(latest map[string]finding) bool {
	return !slices.ContainsFunc(c.servers, func(server *url.URL) bool {
		found, asked := latest[server.String()]
		return !asked || found.answered
	})
}

// forget has the next request look for the leader, if there may be another.
func (c *Client) forget(failed *seat) {
	if c.replicated.Load() {
		c.leader.CompareAndSwap(failed, nil)
	}
}

// survey asks every server again and again, and each leader that they name, so that one that hangs holds up no other.
func (c *Client) survey(ctx context.Context) iter.Seq[finding] {
	return func(yield func(finding) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		findings, asked := make(chan finding), map[string]bool{}
		ask := func(server *url.URL) {
			if !asked[server.String()] {
				asked[server.String()] = true
				go c.keepProbing(ctx, server, findings)
			}
		}
		for _, server := range c.servers {
			ask(server)
		}
		for {
			select {
			case <-ctx.Done():
				return
			case found := <-findings:
				if !yield(found) {
					return
				}
				if named := namedLeader(found); named != nil {
					ask(named)
				}
			}
		}
	}
}

// namedLeader is where a standby sends the client, unless that would take the token off TLS.
func namedLeader(found finding) *url.URL {
	if found.leads || found.name == rest.NoLeader {
		return nil
	}
	named, err := parseServer(found.name)
	if err != nil || found.url.Scheme == "https" && named.Scheme != "https" {
		return nil
	}
	return named
}

func (c *Client) keepProbing(ctx context.Context, server *url.URL, findings chan<- finding) {
	for start := time.Now(); ; {
		found := c.probe(ctx, server)
		if ctx.Err() != nil {
			return
		}
		select {
		case findings <- found:
		case <-ctx.Done():
		}
		if sleep(ctx, min(firstProbeGap+time.Since(start)/10, maxProbeGap)) != nil {
			return
		}
	}
}

func (c *Client) probe(ctx context.Context, server *url.URL) finding {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, api.ErrUnavailable.Errorf("no answer from %s", server.Redacted()))
	defer cancel()
	found := finding{seat: seat{url: server}}
	req := &request{method: http.MethodGet, path: "/healthz", to: &found.seat}
	resp, err := c.transmit(ctx, req, http.Header{})
	if err != nil {
		found.err = c.broken(ctx, req, err)
		return found
	}
	found.name = resp.Header.Get(rest.LeaderHeader)
	found.leads, found.answered = resp.StatusCode == http.StatusOK, resp.StatusCode == http.StatusServiceUnavailable
	found.err = fmt.Errorf("%s: %w", server.Redacted(), refusal(req, resp))
	return found
}

// A guard ends a request that waits on a server, such as a frozen one, that is no longer the leader.
type guard struct {
	client  *Client
	req     *request
	life    context.Context
	abandon context.CancelCauseFunc
}

// watch lasts for one wait.
func (g guard) watch() (stop func()) {
	if !g.client.replicated.Load() {
		return func() {}
	}
	ctx, cancel := context.WithCancel(g.life)
	waitedOn := g.req.to
	timer := time.AfterFunc(g.req.held+overdue, func() {
		for found := range g.client.survey(ctx) {
			if found.leads && waitedOn.name != "" && found.name != waitedOn.name {
				g.client.leader.Store(&found.seat)
				g.abandon(errNewLeader)
				return
			}
		}
	})
	return func() { timer.Stop(); cancel() }
}

type guardedBody struct {
	io.ReadCloser
	guard
}

func (b guardedBody) Read(p []byte) (int, error) {
	defer b.watch()()
	return b.ReadCloser.Read(p)
}

func (b guardedBody) Close() error {
	defer b.abandon(nil)
	return b.ReadCloser.Close()
}

package e2e

import (
	"context"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/sdk"
)

var soak = flag.Duration("soak", 0, "how long TestSoak runs, such as 20m; give -timeout too")

// A soaker keeps a server's state the same size while no name, shape or module in it lasts.
type soaker struct {
	*site
	module []byte
}

func (s soaker) put(ctx context.Context, objects ...api.Object) error {
	results, err := s.Apply(ctx, objects, api.ApplyOptions{})
	if at := slices.IndexFunc(results, func(r api.Result) bool { return !r.OK }); at >= 0 {
		return fmt.Errorf("refused: %s", results[at].Reasons)
	}
	return err
}

// churnJobs adds ten jobs, each with an owner, a size and a selector of its own, and deletes ten old ones.
func (s soaker) churnJobs(ctx context.Context, round int) error {
	const batch, kept = 10, 500
	var fresh []api.Object
	var old []api.Ref
	for n := round * batch; n < (round+1)*batch; n++ {
		name := fmt.Sprint("job-", n)
		fresh = append(fresh, &api.Job{
			Name: name, Owner: fmt.Sprint("owner-", n), Labels: api.Labels{"team": name}, Count: new(1 + n%4), Priority: n % 3, Grace: new(api.Duration(0)),
			Size: api.Resources{api.CPU: api.One, api.Memory: api.Gi + api.Quantity(n)*api.Ki}, Selector: api.Selector{"zone": {"a", name}},
		})
		old = append(old, api.Ref{Kind: api.KindJob, Name: fmt.Sprint("job-", n-kept)})
	}
	if _, err := s.Delete(ctx, old, api.DeleteOptions{}); err != nil {
		return err
	}
	return s.put(ctx, fresh...)
}

// churnHosts keeps the fleet a little too small for the jobs.
func (s soaker) churnHosts(ctx context.Context, round int) error {
	const kept = 36
	name := fmt.Sprint("host-", round)
	if _, err := s.Delete(ctx, []api.Ref{{Kind: api.KindHost, Name: fmt.Sprint("host-", round-kept)}}, api.DeleteOptions{Force: true}); err != nil {
		return err
	}
	return s.put(ctx, &api.Host{Name: name, Labels: api.Labels{"zone": "a", "serial": name}, Capacity: api.Resources{
		api.CPU: 32 * api.One, api.Memory: api.Ti + api.Quantity(round)*api.Ki,
	}})
}

// swap alternates between a built-in scorer and a module, which is a new one every tenth time.
func (s soaker) swap(ctx context.Context, round int) error {
	strategy := &api.Strategy{Name: "plain", Builtin: "spread"}
	if round%2 == 0 {
		// A custom section changes the digest and nothing else.
		strategy = &api.Strategy{Name: "module", Module: fmt.Appendf(slices.Clip(s.module), "\x00\x09\x08%08d", round/20)}
	}
	_, err := s.UseStrategy(ctx, api.UseStrategy{Slot: api.Slot{Role: sdk.RoleScorer}, Strategy: strategy})
	return err
}

// stall follows the events and reads none of them for two minutes.
func (s soaker) stall(ctx context.Context, _ int) error {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", strings.TrimPrefix(s.url, "http://"))
	if err != nil {
		return err
	}
	time.AfterFunc(2*time.Minute, func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "GET /v1/events?follow=true HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n\r\n", conn.RemoteAddr(), s.token)
	status := make([]byte, len("HTTP/1.1 200"))
	if _, _ = conn.Read(status); err == nil && string(status) != "HTTP/1.1 200" {
		return fmt.Errorf("a watcher was answered %q", status)
	}
	return err
}

func megabytesIn(dir string) (total float64) {
	_ = filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			total += float64(info.Size()) / 1e6
		}
		return nil
	})
	return total
}

// footprint returns the megabytes that are resident, stored and cached, and the open files.
func (s soaker) footprint() map[string]float64 {
	memory, err := s.observed().MemoryInfo()
	require.NoError(s.t, err)
	files, err := s.observed().NumFDs()
	require.NoError(s.t, err)
	return map[string]float64{
		"resident": float64(memory.RSS) / 1e6, "files": float64(files),
		"store": megabytesIn(filepath.Join(s.data, "store")), "cache": megabytesIn(filepath.Join(s.data, "cache")),
	}
}

// TestSoak compares the last third of a run with the second. The first is for buffers and caches to fill.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("give -soak a duration")
	}
	s := soaker{site: newSite(t)}
	s.write("policy/admission.rego", admission)
	s.module = s.build("best-fit.wasm", "../plugins/best-fit/cmd")
	s.serve("--policy", "policy", "--strategy-deadline", "1m")

	load, ctx := errgroup.WithContext(t.Context())
	over := time.Now().Add(*soak)
	every := func(pause time.Duration, work func(context.Context, int) error) {
		load.Go(func() (err error) {
			for round := 0; err == nil && time.Now().Before(over); round++ {
				err = work(ctx, round)
				time.Sleep(pause)
			}
			return err
		})
	}
	every(200*time.Millisecond, s.churnJobs)
	every(time.Second, s.churnHosts)
	every(400*time.Millisecond, s.swap)
	every(3*time.Second, s.stall)

	const samples = 120
	seen := map[string][]float64{}
	for i := 0; i < samples && ctx.Err() == nil; i++ {
		time.Sleep(*soak / samples)
		now := s.footprint()
		for name, value := range now {
			seen[name] = append(seen[name], value)
		}
		t.Logf("%d events, %.0f MB resident, %.0f stored, %.0f cached, %.0f files", s.seq(), now["resident"], now["store"], now["cache"], now["files"])
	}
	require.NoError(t, load.Wait(), s.read("serve.log"))
	for name, values := range seen {
		assert.LessOrEqual(t, slices.Max(values[2*samples/3:]), 1.25*slices.Max(values[samples/3:2*samples/3]), "%s grows", name)
	}
}

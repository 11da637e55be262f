package engine

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

func TestRestartKeepsStateAndEventNumbers(t *testing.T) {
	f := start(t, Options{Data: t.TempDir()})
	f.apply("Host h, capacity: {cpu: 2}", "Job j, count: 3, size: {cpu: 1}")
	job, events := f.job("j"), f.events("")
	f.restart()
	assert.Equal(t, job, f.job("j"))
	assert.Equal(t, events, f.events(""))
	f.apply("Host g, capacity: {cpu: 1}", "Job j, count: 3, size: {cpu: 1}")
	assert.Equal(t, []string{"h", "h", "g"}, f.hostsOf("j"))
	for i, event := range f.events("") {
		assert.EqualValues(t, i+1, event.Seq)
	}
}

func TestRestartShowsTheStatusOfApps(t *testing.T) {
	f := start(t, Options{Data: t.TempDir()})
	f.apply("Host h, capacity: {cpu: 8}", "App shop, min_hosts: 1, resources: {cpu: {reserve: 2}}", "Job j, app: shop, size: {cpu: 1}")
	before, err := f.Apps(t.Context(), api.Query{})
	require.NoError(t, err)
	require.Equal(t, 1, before.Items[0].Status.Jobs)
	f.restart()
	after, err := f.Apps(t.Context(), api.Query{})
	require.NoError(t, err)
	assert.Equal(t, before, after)
}

func TestLoneJobIsPlacedInOneSync(t *testing.T) {
	f := start(t, Options{Data: t.TempDir()})
	f.apply("Host h, capacity: {cpu: 2}")
	before := f.disk.syncs.Load()
	require.True(t, f.put(f.objects("Job j, size: {cpu: 1}")[0]).OK)
	assert.Equal(t, []string{"h"}, f.hostsOf("j"))
	assert.EqualValues(t, 1, f.disk.syncs.Load()-before)
}

// awaitOnLoop waits until the core has a job, durable or not.
func (f *fixture) awaitOnLoop(job string) {
	r, err := f.engine.running()
	require.NoError(f.tb, err)
	_, err = r.loop.Until(f.tb.Context(), func() bool { return r.state.Core.Unfinished(job) })
	require.NoError(f.tb, err)
}

func TestNothingIsToldBeforeItIsDurable(t *testing.T) {
	f := start(t, Options{Data: t.TempDir()})
	f.load(quota(1))
	f.disk.stuck.Lock()
	var first sync.WaitGroup
	first.Go(func() { f.apply("Job j, size: {cpu: 1}") })
	f.awaitOnLoop("j")

	assert.ErrorIs(t, errorOf(f.Jobs(t.Context(), api.Query{Name: "j"})), api.ErrNotFound)
	for name, ask := range map[string]func(context.Context) error{
		"unchanged": func(ctx context.Context) error {
			return errorOf(f.Apply(ctx, f.objects("Job j, size: {cpu: 1}"), api.ApplyOptions{}))
		},
		"refusal": func(ctx context.Context) error {
			return errorOf(f.Apply(ctx, f.objects("Job k, size: {cpu: 1}"), api.ApplyOptions{}))
		},
		"dry run": func(ctx context.Context) error {
			return errorOf(f.Apply(ctx, f.objects("Job j"), api.ApplyOptions{DryRun: true}))
		},
		"explanation": func(ctx context.Context) error { return errorOf(f.Explain(ctx, api.Ref{Kind: api.KindJob, Name: "j"})) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		assert.ErrorIs(t, ask(ctx), context.DeadlineExceeded, name)
		cancel()
	}
	f.disk.stuck.Unlock()
	first.Wait()
}

func TestTooManyWaitingWritesAreRefused(t *testing.T) {
	f := start(t, Options{Data: t.TempDir()})
	f.disk.stuck.Lock()
	var clients sync.WaitGroup
	for i := range maxWrites {
		clients.Go(func() { assert.True(t, f.put(&api.Job{Name: fmt.Sprint("j", i)}).OK) })
	}
	require.Eventually(t, func() bool { return len(f.engine.writes) == maxWrites }, patience, tick)
	assert.ErrorIs(t, errorOf(f.Apply(t.Context(), f.objects("Job late"), api.ApplyOptions{})), api.ErrOverloaded)
	assert.ErrorIs(t, f.RevokeToken(t.Context(), "none"), api.ErrNotFound, "an admin still gets through")
	f.disk.stuck.Unlock()
	clients.Wait()
	f.apply("Job late")
}

func (f *fixture) awaitReady(ready bool) {
	require.Eventually(f.tb, func() bool { return (f.engine.Ready() == nil) == ready }, patience, tick)
}

func TestFullDiskAcknowledgesNothingAndRecovers(t *testing.T) {
	ctx, f := t.Context(), start(t, Options{Data: t.TempDir()})
	f.apply("Host h, capacity: {cpu: 2}", "Job kept, size: {cpu: 1}")
	f.use(api.UseStrategy{Slot: scorer, Name: "spread"})
	f.load(quota(2))
	token, err := f.CreateToken(ctx, api.TokenRequest{User: "ann", Role: api.RoleUser})
	require.NoError(t, err)
	session, err := f.engine.Authenticate(token.Secret)
	require.NoError(t, err)

	f.disk.full.Store(true)
	assert.ErrorIs(t, errorOf(f.Apply(ctx, f.objects("Job lost, size: {cpu: 1}"), api.ApplyOptions{})), api.ErrOutcomeUnknown)
	f.awaitReady(false)
	assert.ErrorContains(t, f.engine.Ready(), "no space left")
	assert.ErrorIs(t, errorOf(f.Apply(ctx, f.objects("Job later"), api.ApplyOptions{})), api.ErrUnavailable)
	assert.ErrorIs(t, errorOf(f.Jobs(ctx, api.Query{Name: "lost"})), api.ErrNotFound)
	assert.Equal(t, 1, f.job("kept").Status.Placed, "reads go on")
	assert.Equal(t, "spread", f.scorer().Name)

	f.disk.full.Store(false)
	f.awaitReady(true)
	assert.Equal(t, "created denied", outcomes(f.try("Job lost, size: {cpu: 1}", "Job over, size: {cpu: 1}")...))
	assert.Equal(t, []string{"h"}, f.hostsOf("lost"))
	assert.Equal(t, "spread", f.scorer().Name)
	for i, event := range f.events("") {
		assert.EqualValues(t, i+1, event.Seq)
	}
	require.NoError(t, f.RevokeToken(ctx, token.ID))
	_, open := <-session.Ended
	assert.False(t, open)
}

func TestEveryAcknowledgedWriteSurvivesFailuresAndClose(t *testing.T) {
	f := start(t, Options{Data: t.TempDir()})
	var acknowledged sync.Map
	var clients sync.WaitGroup
	progress := make(chan struct{})
	for client := range 8 {
		clients.Go(func() {
			for i := 0; f.engine.life.Err() == nil; i++ {
				name := fmt.Sprintf("j-%d-%d", client, i)
				if _, err := f.Apply(t.Context(), []api.Object{&api.Job{Name: name}}, api.ApplyOptions{}); err != nil {
					time.Sleep(time.Millisecond)
					continue
				}
				acknowledged.Store(name, true)
				select {
				case progress <- struct{}{}:
				default:
				}
			}
		})
	}
	for range 3 {
		<-progress
		f.disk.full.Store(true)
		f.awaitReady(false)
		f.disk.full.Store(false)
		f.awaitReady(true)
	}
	<-progress
	require.NoError(t, f.engine.Close())
	clients.Wait()
	require.NoError(t, f.open())
	for name := range acknowledged.Range {
		f.job(name.(string))
	}
}

func TestCloseEndsStreamsAndRefusesCalls(t *testing.T) {
	f := start(t, Options{})
	f.apply("Job j")
	for _, err := range f.Events(t.Context(), api.EventQuery{Follow: true}) {
		if err != nil {
			assert.ErrorIs(t, err, api.ErrUnavailable)
		}
		require.NoError(t, f.engine.Close())
	}
	assert.ErrorIs(t, errorOf(f.Apply(t.Context(), f.objects("Job k"), api.ApplyOptions{})), api.ErrUnavailable)
	assert.ErrorIs(t, errorOf(f.Jobs(t.Context(), api.Query{})), api.ErrUnavailable)
}

func TestBackoffEndsWithoutACommand(t *testing.T) {
	f := start(t, Options{})
	f.apply("Host h, capacity: {cpu: 1}", "Job j, size: {cpu: 1}, restart: on-failure")
	require.NoError(t, f.EndTask(t.Context(), api.TaskEnd{Job: "j", Attempt: 1, ExitCode: 1}))
	assert.Equal(t, 2, f.awaitEvents(api.EventPlaced, 2)[1].Task.Attempt)
}

func TestMetrics(t *testing.T) {
	f := start(t, Options{})
	f.load(quota(5))
	f.try("Host h, capacity: {cpu: 4}", "Job j, count: 3, size: {cpu: 1.5}", "Job over, size: {cpu: 1}")
	want := map[string]string{
		"berth_placements_total": " 2", "berth_pending_tasks": `{pool="default"} 1`, "berth_hosts": `{pool="default"} 1`,
		"berth_allocated": `{pool="default",resource="cpu"} 3`, "berth_capacity": `{pool="default",resource="cpu"} 4`,
		"berth_refusals_total": `{code="denied"} 1`, "berth_admission_seconds": "_count 3", "berth_ready": " 1",
		"berth_strategy_health": `{health="healthy",pool="default",role="scorer",strategy="pack"} 1`,
	}
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(f.engine.Collector()))
	scrape := httptest.NewRecorder()
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
	for name, sample := range want {
		assert.Contains(t, strings.Split(scrape.Body.String(), "\n"), name+sample)
	}
}

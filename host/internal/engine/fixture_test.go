package engine

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/access"
	"github.com/berth-scheduler/berth/host/manifest"
	"github.com/berth-scheduler/berth/sdk"
)

// patience is how long a test waits for what must happen, even on a busy machine.
const patience, tick = time.Minute, 5 * time.Millisecond

var scorer = api.Slot{Role: sdk.RoleScorer}

// fixture is an engine as one user sees it.
type fixture struct {
	api.Service
	tb     testing.TB
	engine *Engine
	opts   Options
	disk   *disk
}

// disk is the real one, but can be full or stuck.
type disk struct {
	full  atomic.Bool
	stuck sync.RWMutex
	syncs atomic.Int64
}

func (d *disk) inject(op errorfs.Op) error {
	if op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData {
		d.syncs.Add(1)
		d.stuck.RLock()
		defer d.stuck.RUnlock()
	}
	if d.full.Load() && op.Kind.ReadOrWrite() == errorfs.OpIsWrite && op.Kind != errorfs.OpLock {
		return syscall.ENOSPC
	}
	return nil
}

func start(tb testing.TB, opts Options) *fixture {
	tb.Helper()
	f := &fixture{tb: tb, opts: opts, disk: &disk{}}
	if opts.StrategyDeadline == 0 {
		f.opts.StrategyDeadline = patience
	}
	require.NoError(tb, f.open())
	return f
}

func (f *fixture) open() error {
	e, err := Open(f.tb.Context(), f.opts, errorfs.Wrap(vfs.Default, errorfs.InjectorFunc(f.disk.inject)))
	if err == nil {
		f.engine, f.Service = e, e.As(access.Operator)
		f.tb.Cleanup(func() { require.NoError(f.tb, e.Close()) })
	}
	return err
}

func (f *fixture) restart() {
	f.tb.Helper()
	require.NoError(f.tb, f.engine.Close())
	require.NoError(f.tb, f.open())
}

func (f *fixture) as(name string, role api.UserRole) *fixture {
	other := *f
	other.Service = f.engine.As(api.User{Name: name, Role: role})
	return &other
}

// objects reads lines such as "Job a, count: 2".
func (f *fixture) objects(lines ...string) (objects []api.Object) {
	f.tb.Helper()
	for _, line := range lines {
		kind, rest, _ := strings.Cut(line, " ")
		entries, err := manifest.Decode("test", strings.NewReader(fmt.Sprintf("---\n{kind: %s, name: %s}", kind, rest)))
		require.NoError(f.tb, err)
		objects = append(objects, entries[0].Object)
	}
	return objects
}

// try applies objects and waits for their placement.
func (f *fixture) try(lines ...string) []api.Result {
	f.tb.Helper()
	results, err := f.Apply(f.tb.Context(), f.objects(lines...), api.ApplyOptions{Wait: true})
	require.NoError(f.tb, err)
	return results
}

func (f *fixture) apply(lines ...string) []api.Result {
	f.tb.Helper()
	results := f.try(lines...)
	for _, result := range results {
		require.True(f.tb, result.OK, "%s: %v", result.Describe(), result.Reasons)
	}
	return results
}

func (f *fixture) put(object api.Object) api.Result {
	f.tb.Helper()
	results, err := f.Apply(f.tb.Context(), []api.Object{object}, api.ApplyOptions{})
	require.NoError(f.tb, err)
	return results[0]
}

func (f *fixture) remove(kind api.Kind, name string) api.Result {
	f.tb.Helper()
	results, err := f.Delete(f.tb.Context(), []api.Ref{{Kind: kind, Name: name}}, api.DeleteOptions{})
	require.NoError(f.tb, err)
	return results[0]
}

// outcomes gives each result's change, or the code of its refusal.
func outcomes(results ...api.Result) string {
	var words []string
	for _, result := range results {
		words = append(words, string(result.Change)+string(result.Code))
	}
	return strings.Join(words, " ")
}

func (f *fixture) job(name string) *api.Job {
	f.tb.Helper()
	page, err := f.Jobs(f.tb.Context(), api.Query{Name: name})
	require.NoError(f.tb, err)
	return page.Items[0]
}

func (f *fixture) hostsOf(job string) (hosts []string) {
	f.tb.Helper()
	for task, err := range api.All(f.tb.Context(), f.Tasks, api.Query{Name: job}) {
		require.NoError(f.tb, err)
		hosts = append(hosts, task.Host)
	}
	return hosts
}

func (f *fixture) events(wanted api.EventType) (events []api.Event) {
	f.tb.Helper()
	for event, err := range f.Events(f.tb.Context(), api.EventQuery{}) {
		require.NoError(f.tb, err)
		if wanted == "" || event.Type == wanted {
			events = append(events, event)
		}
	}
	return events
}

func (f *fixture) awaitEvents(wanted api.EventType, count int) []api.Event {
	f.tb.Helper()
	require.Eventually(f.tb, func() bool { return len(f.events(wanted)) >= count }, patience, tick, "waiting for %s", wanted)
	return f.events(wanted)
}

func (f *fixture) binding(pool string, role api.Role) api.Binding {
	f.tb.Helper()
	bindings, err := f.Bindings(f.tb.Context())
	require.NoError(f.tb, err)
	for _, binding := range bindings {
		if binding.Pool == pool && binding.Role == role {
			return binding
		}
	}
	require.FailNow(f.tb, "no binding", "%s of %s", role, pool)
	return api.Binding{}
}

func (f *fixture) scorer() api.Binding { return f.binding(api.DefaultPool, sdk.RoleScorer) }

func (f *fixture) use(use api.UseStrategy) api.Swap {
	f.tb.Helper()
	swap, err := f.UseStrategy(f.tb.Context(), use)
	require.NoError(f.tb, err)
	return swap
}

func (f *fixture) rollback() string {
	f.tb.Helper()
	swap, err := f.Rollback(f.tb.Context(), scorer)
	require.NoError(f.tb, err)
	return swap.Name
}

// rules is a set with one module for a gate.
func rules(gate api.Gate, lines ...string) api.PolicySet {
	return api.PolicySet{Modules: map[string]string{"rules.rego": "package berth." + string(gate) + "\n" + strings.Join(lines, "\n")}}
}

func (f *fixture) load(set api.PolicySet) {
	f.tb.Helper()
	_, err := f.LoadPolicies(f.tb.Context(), set, false)
	require.NoError(f.tb, err)
}

// quota refuses an owner's jobs beyond a number of cores.
func quota(cores int) api.PolicySet {
	return rules(api.GateAdmission, fmt.Sprintf(`deny contains "over quota" if {
		input.kind == "Job"
		input.operation != "delete"
		input.usage.cpu + (input.object.count * input.object.size.cpu) > %d
	}`, cores))
}

var denyAll = rules(api.GateAdmission, `deny contains "closed" if input.kind != ""`)

// deploy replaces a file in one step.
func deploy(tb testing.TB, dir, name string, content []byte) {
	tb.Helper()
	draft := filepath.Join(dir, ".draft")
	require.NoError(tb, os.WriteFile(draft, content, 0o700))
	require.NoError(tb, os.Rename(draft, filepath.Join(dir, name)))
}

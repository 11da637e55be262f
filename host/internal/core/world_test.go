package core_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/core"
	"github.com/berth-scheduler/berth/host/internal/provision"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/reservation"
	"github.com/berth-scheduler/berth/plugins"
	"github.com/berth-scheduler/berth/sdk"
)

const (
	second = api.Duration(time.Second)
	minute = api.Duration(time.Minute)
	hour   = api.Duration(time.Hour)
	dawn   = api.Time(1_000_000 * second)
)

// direct calls a scorer with no supervision.
type direct struct {
	base, current sdk.Scorer
	reads         sdk.Reads
	epoch         *sdk.Epoch
}

func compiledIn(name string) *direct {
	at := slices.IndexFunc(plugins.All(), func(d sdk.Definition) bool { return d.Name == name })
	strategy, err := plugins.All()[at].New(nil)
	if err != nil {
		panic(err)
	}
	scorer := strategy.(sdk.Scorer)
	return &direct{base: scorer, reads: sdk.ReadsOf(scorer)}
}

func (d *direct) Reads() sdk.Reads { return d.reads }
func (d *direct) InService() bool  { return true }

func (d *direct) Score(req *sdk.ScoreRequest, scores []sdk.Score) error {
	if req.Epoch != d.epoch {
		d.epoch, d.current = req.Epoch, d.base
		if planner, plans := d.base.(sdk.DemandScorer); plans {
			d.current = planner.ForEpoch(req.Epoch)
		}
	}
	d.current.Score(req, scores)
	return nil
}

func newPack() core.Scorer { return compiledIn("pack") }

// stored is what a store would hold: it knows only what the core has flushed.
type stored struct {
	meta     *record.Meta
	pools    map[string]*record.Pool
	hosts    map[string]*record.Host
	jobs     map[string]*record.Job
	demand   map[string]*record.Demand
	tasks    map[taskKey]*record.Task
	apps     map[string]*record.App
	bookings map[string]*reservation.Booking
	flavors  map[string]*api.Flavor
	leases   map[string]*provision.Lease
}

type taskKey struct {
	job   uint64
	index int
}

func newStored() *stored {
	return &stored{
		pools: map[string]*record.Pool{}, hosts: map[string]*record.Host{}, jobs: map[string]*record.Job{},
		demand: map[string]*record.Demand{}, tasks: map[taskKey]*record.Task{}, bookings: map[string]*reservation.Booking{}, apps: map[string]*record.App{},
		flavors: map[string]*api.Flavor{}, leases: map[string]*provision.Lease{},
	}
}

// apply takes every record that skip does not reject.
func apply[R any](table map[string]*R, entries []record.Entry[R], skip func(*R) bool) {
	for _, entry := range entries {
		if entry.Value == nil {
			delete(table, entry.Key)
		} else if !skip(entry.Value) {
			table[entry.Key] = entry.Value
		}
	}
}

// apply takes a batch as a view would or, leaving out changes of status, as a disk would.
func (s *stored) apply(batch *record.Batch, disk bool) {
	s.meta = batch.Meta
	apply(s.pools, batch.Pools, func(r *record.Pool) bool { return disk && r.StatusOnly })
	apply(s.hosts, batch.Hosts, func(r *record.Host) bool { return disk && r.StatusOnly })
	apply(s.jobs, batch.Jobs, func(r *record.Job) bool { return disk && r.StatusOnly })
	apply(s.demand, batch.Demand, func(*record.Demand) bool { return false })
	apply(s.apps, batch.Apps, func(r *record.App) bool { return disk && r.StatusOnly })
	apply(s.bookings, batch.Reservations, func(*reservation.Booking) bool { return false })
	apply(s.flavors, batch.Flavors, func(*api.Flavor) bool { return false })
	apply(s.leases, batch.Leases, func(*provision.Lease) bool { return false })
	if len(batch.DroppedJobs) > 0 {
		maps.DeleteFunc(s.tasks, func(key taskKey, _ *record.Task) bool { return slices.Contains(batch.DroppedJobs, key.job) })
	}
	for _, entry := range batch.Tasks {
		if key := (taskKey{entry.JobID, entry.Index}); entry.Value == nil {
			delete(s.tasks, key)
		} else {
			s.tasks[key] = entry.Value
		}
	}
}

func entries[R any](table map[string]*R) (list []record.Entry[R]) {
	for _, key := range slices.Sorted(maps.Keys(table)) {
		list = append(list, record.Entry[R]{Key: key, Value: table[key]})
	}
	return list
}

func (s *stored) taskKeys() []taskKey {
	return slices.SortedFunc(maps.Keys(s.tasks), func(a, b taskKey) int { return cmp.Or(cmp.Compare(a.job, b.job), a.index-b.index) })
}

func (s *stored) load() *record.Batch {
	state := &record.Batch{Meta: s.meta, Pools: entries(s.pools), Hosts: entries(s.hosts), Jobs: entries(s.jobs), Demand: entries(s.demand), Reservations: entries(s.bookings), Apps: entries(s.apps)}
	state.Flavors, state.Leases = entries(s.flavors), entries(s.leases)
	for _, key := range s.taskKeys() {
		state.Tasks = append(state.Tasks, record.TaskEntry{JobID: key.job, Index: key.index, Value: s.tasks[key]})
	}
	return state
}

// world drives a core as a server would.
type world struct {
	*core.Core
	t          require.TestingT
	opts       core.Options
	now        api.Time
	seen, disk *stored
	events     []api.Event
}

func newWorld(t require.TestingT, opts core.Options) *world {
	opts.NewFallback = newPack
	w := &world{t: t, opts: opts, now: dawn, seen: newStored(), disk: newStored()}
	w.restart()
	return w
}

func (w *world) restart() {
	var err error
	w.Core, err = core.New(w.opts, w.disk.load())
	require.NoError(w.t, err)
	w.Advance(w.now)
	w.flush()
}

func (w *world) flush() { w.take(w.Flush()) }

func (w *world) take(batch *record.Batch) {
	if batch != nil {
		w.seen.apply(batch, false)
		w.disk.apply(batch, true)
		w.events = append(w.events, batch.Events...)
	}
}

func normal(t require.TestingT, object api.Object) api.Object {
	object, err := api.Normalize(object)
	require.NoError(t, err)
	return object
}

// put applies objects, and then places what it can.
func (w *world) put(objects ...api.Object) (last core.Outcome) {
	for _, object := range objects {
		var err error
		last, err = w.Put(normal(w.t, object), false)
		require.NoError(w.t, err)
	}
	w.place()
	return last
}

func (w *world) place() {
	for w.Step() {
		w.flush()
	}
	w.flush()
}

// pass lets time go by, stopping at each deadline.
func (w *world) pass(d api.Duration) {
	for until := w.now.Add(d); w.now < until; w.place() {
		w.now = min(until, w.Next())
		w.Advance(w.now)
	}
}

func (w *world) end(job string, index, code int) {
	require.NoError(w.t, w.EndTask(api.TaskEnd{Job: job, Index: index, Attempt: w.task(job, index).Attempt, ExitCode: code}))
	w.place()
}

func (w *world) task(job string, index int) *record.Task {
	if t := w.seen.tasks[taskKey{w.seen.jobs[job].ID, index}]; t != nil {
		return t
	}
	return &record.Task{Task: api.Task{State: api.TaskPending}}
}

func (w *world) status(job string) api.JobStatus { return w.seen.jobs[job].Status }

// hostsOf lists the host of each of a job's indexes.
func (w *world) hostsOf(job string) (hosts []string) {
	for index := range w.seen.jobs[job].Span() {
		hosts = append(hosts, w.task(job, index).Host)
	}
	return hosts
}

func (w *world) waiting(job string) *api.Waiting {
	explanation, err := w.Explain(job, -1)
	require.NoError(w.t, err)
	require.NotNil(w.t, explanation.Waiting)
	return explanation.Waiting
}

func cpu(cores api.Quantity) api.Resources { return api.Resources{api.CPU: cores * api.One} }

func gpu(thousandths api.Quantity) api.Resources { return api.Resources{api.GPU: thousandths} }

// Package view answers reads from what is durable. One goroutine applies
// batches; any number read, and get copies of their own.
package view

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/reservation"
)

// View indexes the records that it shares with the core.
type View struct {
	keepEvents int

	mu sync.RWMutex
	tables
	// events is only appended to and cut at the front, so readers may keep slices of it.
	events []api.Event
	// grown is closed and replaced when events are added.
	grown chan struct{}
}

type tables struct {
	pools      btree.Map[string, *record.Pool]
	hosts      btree.Map[string, *record.Host]
	jobs       btree.Map[string, *record.Job]
	apps       btree.Map[string, *record.App]
	bookings   btree.Map[string, *reservation.Booking]
	flavors    btree.Map[string, *api.Flavor]
	strategies btree.Map[string, *record.Strategy]
	slots      btree.Map[string, *record.Slot]
	// tasks is by job ID and then by index, with nil where there is no record.
	tasks map[uint64][]*record.Task
}

// New returns an empty view that keeps the given number of events, and at least one.
func New(keepEvents int) *View {
	return &View{
		keepEvents: max(keepEvents, 1),
		tables:     tables{tasks: map[uint64][]*record.Task{}},
		grown:      make(chan struct{}),
	}
}

// Apply shows a batch. Its events have their Seq.
func (v *View) Apply(b *record.Batch) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.apply(b)
	v.addEvents(b.Events)
}

// Reset replaces everything by a loaded state. Followers of events go on.
func (v *View) Reset(state *record.Batch) {
	fresh := tables{tasks: map[uint64][]*record.Task{}}
	fresh.apply(state)

	v.mu.Lock()
	defer v.mu.Unlock()
	v.tables, v.events = fresh, nil
	v.addEvents(state.Events)
}

func (t *tables) apply(b *record.Batch) {
	update(&t.pools, b.Pools)
	update(&t.hosts, b.Hosts)
	update(&t.jobs, b.Jobs)
	update(&t.apps, b.Apps)
	update(&t.bookings, b.Reservations)
	update(&t.flavors, b.Flavors)
	update(&t.strategies, b.Strategies)
	update(&t.slots, b.Slots)
	for _, id := range b.DroppedJobs {
		delete(t.tasks, id)
	}
	for _, e := range b.Tasks {
		tasks := t.tasks[e.JobID]
		if e.Index >= len(tasks) {
			if e.Value == nil {
				continue
			}
			tasks = append(tasks, make([]*record.Task, e.Index+1-len(tasks))...)
			t.tasks[e.JobID] = tasks
		}
		tasks[e.Index] = e.Value
	}
}

func update[T any](table *btree.Map[string, *T], entries []record.Entry[T]) {
	for _, e := range entries {
		if e.Value == nil {
			table.Delete(e.Key)
		} else {
			table.Set(e.Key, e.Value)
		}
	}
}

// Hosts lists hosts.
func (v *View) Hosts(q api.Query) (api.Page[*api.Host], error) {
	inPool := func(r *record.Host) bool { return selects(q.Pool, r.Spec.Pool) }
	return list(v, &v.hosts, api.KindHost, q, inPool, func(r *record.Host) *api.Host {
		host := *r.Spec
		host.Status = &r.Status
		return host.Clone()
	})
}

// Jobs lists jobs.
func (v *View) Jobs(q api.Query) (api.Page[*api.Job], error) {
	wanted := func(r *record.Job) bool { return selectsJob(q, r) }
	return list(v, &v.jobs, api.KindJob, q, wanted, func(r *record.Job) *api.Job {
		job := *r.Spec
		job.Status = &r.Status
		return job.Clone()
	})
}

// Pools lists pools.
func (v *View) Pools(q api.Query) (api.Page[*api.Pool], error) {
	return list(v, &v.pools, api.KindPool, q, everything, func(r *record.Pool) *api.Pool {
		pool := *r.Spec
		pool.Status = &r.Status
		return pool.Clone()
	})
}

// Apps lists apps.
func (v *View) Apps(q api.Query) (api.Page[*api.App], error) {
	wanted := func(r *record.App) bool { return selects(q.Pool, r.Spec.Pool) && selects(q.Owner, r.Spec.Owner) }
	return list(v, &v.apps, api.KindApp, q, wanted, func(r *record.App) *api.App {
		app := *r.Spec
		app.Status = &r.Status
		return app.Clone()
	})
}

// Reservations lists reservations as they stand at a moment.
func (v *View) Reservations(q api.Query, now api.Time) (api.Page[*api.Reservation], error) {
	from, to := q.From.Resolve(now), cmp.Or(q.To.Resolve(now), api.Forever)
	if from >= to {
		return api.Page[*api.Reservation]{}, api.ErrInvalid.Errorf("from, %s, must be before to, %s", q.From, q.To)
	}
	anyTime := from == 0 && to == api.Forever
	wanted := func(b *reservation.Booking) bool {
		return selects(q.Pool, b.Spec.Pool) && selects(q.Owner, b.Spec.Owner) && (anyTime || b.Overlaps(from, to))
	}
	return list(v, &v.bookings, api.KindReservation, q, wanted, func(b *reservation.Booking) *api.Reservation {
		return b.Object(now, q.Allocation)
	})
}

// Flavors lists flavors.
func (v *View) Flavors(q api.Query) (api.Page[*api.Flavor], error) {
	return list(v, &v.flavors, api.KindFlavor, q, everything, (*api.Flavor).Clone)
}

// Strategies lists Strategy objects.
func (v *View) Strategies(q api.Query) (api.Page[*api.Strategy], error) {
	pools := v.poolsByStrategy()
	return list(v, &v.strategies, api.KindStrategy, q, everything, func(r *record.Strategy) *api.Strategy {
		strategy := r.Spec.Clone()
		strategy.Status = &api.StrategyStatus{
			Runtime: r.Version.Runtime,
			Version: r.Version.Version,
			Signer:  r.Version.Signer,
			Pools:   append([]string{}, pools[strategy.Name]...),
		}
		slices.Sort(strategy.Status.Pools)
		return strategy
	})
}

func (v *View) poolsByStrategy() map[string][]string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	pools := map[string][]string{}
	for key, slot := range v.slots.Scan {
		if n := len(slot.History); n > 0 {
			pool, _, _ := strings.Cut(key, "/")
			name := slot.History[n-1].Name
			pools[name] = append(pools[name], pool)
		}
	}
	return pools
}

func everything[T any](T) bool { return true }

func selects[T ~string](wanted, value T) bool { return wanted == "" || wanted == value }

func selectsJob(q api.Query, r *record.Job) bool {
	return selects(q.Pool, r.Spec.Pool) && selects(q.Owner, r.Spec.Owner)
}

// Package view answers reads from what is durable. One goroutine applies
// batches; any number read, and get copies of their own.
package view

import (
	"cmp"
	"slices"
	"strings"
	"sync"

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

// New returns an empty view that keeps the given number of events, and at least one.
func New(keepEvents int) *View {
	return &View{
		keepEvents: max(keepEvents, 1),
		tables:     newTables(),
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

// Reset replaces everything by a loaded state and the batches that follow it. Followers of events go on.
func (v *View) Reset(batches ...*record.Batch) {
	fresh := newTables()
	for _, b := range batches {
		fresh.apply(b)
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	v.tables, v.events = fresh, nil
	for _, b := range batches {
		v.addEvents(b.Events)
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
func (v *View) Jobs(q api.Query) (_ api.Page[*api.Job], err error) {
	if q.State, err = parseState(q.State); err != nil {
		return api.Page[*api.Job]{}, err
	}
	wanted := func(r *record.Job) bool { return selectsJob(q, r) }
	return list(v, v.jobsFor(q), api.KindJob, q, wanted, func(r *record.Job) *api.Job {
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
	return selects(q.Pool, r.Spec.Pool) && selects(q.Owner, r.Spec.Owner) && (q.State == "" || countsOf(r)[slices.Index(states[:], q.State)] > 0)
}

func parseState(state api.TaskState) (api.TaskState, error) {
	if state == "" {
		return "", nil
	}
	return api.ParseTaskState(string(state))
}

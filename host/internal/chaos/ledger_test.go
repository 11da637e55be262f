package chaos_test

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/provision"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/reservation"
)

// ledger is the sum of the batches.
type ledger struct {
	pools    map[string]*record.Pool
	hosts    map[string]*record.Host
	jobs     map[string]*record.Job
	apps     map[string]*record.App
	demand   map[string]*record.Demand
	bookings map[string]*reservation.Booking
	flavors  map[string]*api.Flavor
	leases   map[string]*provision.Lease
	tasks    map[taskKey]*record.Task
	meta     record.Meta
}

type taskKey struct {
	job   uint64
	index int
}

func newLedger() *ledger { return &ledger{tasks: map[taskKey]*record.Task{}} }

// clone shares the tables, which apply replaces and never changes.
func (l *ledger) clone() *ledger { return new(*l) }

func with[R any](table map[string]*R, entries []record.Entry[R]) map[string]*R {
	if len(entries) == 0 {
		return table
	}
	next := make(map[string]*R, len(table))
	maps.Copy(next, table)
	for _, entry := range entries {
		if next[entry.Key] = entry.Value; entry.Value == nil {
			delete(next, entry.Key)
		}
	}
	return next
}

func (l *ledger) apply(b *record.Batch) {
	l.pools, l.hosts, l.jobs, l.apps = with(l.pools, b.Pools), with(l.hosts, b.Hosts), with(l.jobs, b.Jobs), with(l.apps, b.Apps)
	l.demand, l.bookings = with(l.demand, b.Demand), with(l.bookings, b.Reservations)
	l.flavors, l.leases, l.tasks = with(l.flavors, b.Flavors), with(l.leases, b.Leases), maps.Clone(l.tasks)
	maps.DeleteFunc(l.tasks, func(key taskKey, _ *record.Task) bool { return slices.Contains(b.DroppedJobs, key.job) })
	for _, entry := range b.Tasks {
		key := taskKey{entry.JobID, entry.Index}
		if l.tasks[key] = entry.Value; entry.Value == nil {
			delete(l.tasks, key)
		}
	}
	if b.Meta != nil {
		l.meta = *b.Meta
	}
}

func describe[K comparable, R any](into map[string]string, kind string, table map[K]*R, part func(*R) any) {
	for key, value := range table {
		into[fmt.Sprint(kind, " ", key)] = asJSON(part(value))
	}
}

func whole[R any](value *R) any { return value }

// records has the text of all that is stored.
func (l *ledger) records() map[string]string {
	text := map[string]string{"meta": asJSON(l.meta)}
	describe(text, "pool", l.pools, func(p *record.Pool) any { return []any{p.Spec, p.Holds, p.NextHold, p.Supply} })
	describe(text, "host", l.hosts, whole)
	describe(text, "job", l.jobs, whole)
	describe(text, "app", l.apps, whole)
	describe(text, "demand", l.demand, whole)
	describe(text, "reservation", l.bookings, whole)
	describe(text, "flavor", l.flavors, whole)
	describe(text, "lease", l.leases, whole)
	describe(text, "task", l.tasks, func(t *record.Task) any {
		stored := *t
		stored.Devices, stored.Size = append([]int{}, t.Devices...), nil
		return []any{stored, t.Size.String()}
	})
	return text
}

// statuses has the text of all that a start works out again.
func (l *ledger) statuses() map[string]string {
	text := map[string]string{}
	describe(text, "pool", l.pools, func(p *record.Pool) any { return p.Status })
	describe(text, "host", l.hosts, func(h *record.Host) any { return h.Status })
	describe(text, "job", l.jobs, func(j *record.Job) any { return j.Status })
	describe(text, "app", l.apps, func(a *record.App) any {
		s := a.Status
		return []any{s.Jobs, s.Hosts, s.Moving, s.Load, s.Reserved, s.Used, s.Upgrade}
	})
	return text
}

// A tenant holds room on a host: a task, or what is left of one.
type tenant struct {
	record.Remnant
	task *record.Task
}

func (t tenant) leaving() bool { return t.task == nil || t.task.Stop != nil && t.task.Stop.Host == "" }

func (l *ledger) tenants() map[string][]tenant {
	byHost := map[string][]tenant{}
	for _, t := range l.tasks {
		if holdsRoom(t) {
			room := record.Remnant{Allocation: t.Allocation, Job: t.Job, Size: t.Size, Devices: t.Devices, Membership: l.jobs[t.Job].Spec.Membership}
			byHost[t.Host] = append(byHost[t.Host], tenant{room, t})
		}
	}
	for name, host := range l.hosts {
		for _, r := range host.Remnants {
			byHost[name] = append(byHost[name], tenant{Remnant: r})
		}
	}
	return byHost
}

func add(sum, amounts api.Resources) api.Resources {
	if sum == nil {
		sum = api.Resources{}
	}
	for name, q := range amounts {
		sum[name] += q
	}
	return sum
}

// app returns an app's rules in a pool, which may be none.
func (l *ledger) app(name, pool string) *api.App {
	if app := l.apps[name]; app != nil && app.Spec.Pool == pool {
		return app.Spec
	}
	return &api.App{}
}

// loads adds up the tasks and packages on a host, by app. It leaves out those that are sure to leave.
func (l *ledger) loads(host *api.Host, tenants []tenant) map[string]api.Resources {
	loads, shared := map[string]api.Resources{}, map[api.Membership]bool{}
	for _, t := range tenants {
		if t.leaving() {
			continue
		}
		if loads[t.App] = add(loads[t.App], t.Size); t.Package != "" && !shared[t.Membership] {
			add(loads[t.App], l.app(t.App, host.Pool).Charges()[t.Package])
			shared[t.Membership] = !t.ExclusivePackage
		}
	}
	return loads
}

// isVictim reports whether a task has a stop that may yet be taken back.
func isVictim(t *record.Task) bool { return t != nil && t.Stop != nil && t.Stop.Host != "" }

package provision

import (
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/provision/purchase"
	"github.com/berth-scheduler/berth/host/internal/sizing"
)

// App is the rules that an app's waiting jobs share. Serve uses up what they allow.
type App struct {
	// Reserve and PerHost are those of its resources, and Left is what each total leaves.
	Reserve, PerHost, Left api.Resources
	// MoreHosts is how many it may yet occupy, or purchase.NoLimit.
	MoreHosts int
	// On returns what it has on a running host, or nil.
	On func(*Host) *Tenancy

	reserve, perHost []int64
	tenancies        map[*Host]tenancy
	waiting          []*Waiting
}

// Tenancy is an app on one host. Packages are the shared ones that it runs there.
type Tenancy struct {
	Load, Charge api.Resources
	Packages     []string
	// Occupies is unset if all its tasks there are departing.
	Occupies bool
}

// tenancy is a Tenancy in the fleet's layout, with the tasks that were promised room. A change makes new slices.
type tenancy struct {
	load, charge []int64
	packages     []string
	occupies     bool
}

// NoApp returns the rules of a job that has none.
func NoApp() *App {
	return &App{MoreHosts: purchase.NoLimit, On: func(*Host) *Tenancy { return nil }}
}

func (a *App) add(w *Waiting, layout sizing.Layout) {
	if a.tenancies == nil {
		a.reserve, a.perHost, a.tenancies = layout.Vector(a.Reserve), layout.Vector(a.PerHost), map[*Host]tenancy{}
	}
	a.waiting = append(a.waiting, w)
}

// limitsHosts reports whether one host is not as good to the app as two of half its size.
func (a *App) limitsHosts() bool {
	return a.MoreHosts != purchase.NoLimit || len(a.Reserve)+len(a.PerHost) > 0
}

func (f *Fleet) tenancyOf(a *App, h *Host) tenancy {
	if t, known := a.tenancies[h]; known {
		return t
	}
	if h.State != api.HostProvisioning {
		if t := a.On(h); t != nil {
			return tenancy{f.layout.Vector(t.Load), f.layout.Vector(t.Charge), t.Packages, t.Occupies}
		}
	}
	return f.stranger
}

// needs returns, of the resource at a place of the layout, what each task adds to an app's load on a host, and what the first adds besides.
func (w *Waiting) needs(t *tenancy, place int) (each, once int64) {
	switch {
	case w.Job.ExclusivePackage:
		return w.size[place] + w.pkg[place], 0
	case slices.Contains(t.packages, w.Job.Package):
		return w.size[place], 0
	}
	return w.size[place], w.pkg[place]
}

// within is how many tasks fit an amount.
func within(amount, each, once int64) int {
	switch {
	case amount < once:
		return 0
	case each == 0:
		return purchase.NoLimit
	}
	return int(min((amount-once)/each, purchase.NoLimit))
}

// holds is how many of the job's tasks a host takes beside its app's others, within per_host and with room for the reserve.
func (w *Waiting) holds(room *purchase.Room, t *tenancy) int {
	n := purchase.NoLimit
	for place, free := range room.Free {
		limit := free + t.charge[place]
		if limit < w.App.reserve[place] {
			return 0
		}
		if most := w.App.perHost[place]; most > 0 {
			limit = min(limit, most)
		}
		each, once := w.needs(t, place)
		n = min(n, within(limit-t.load[place], each, once))
	}
	return min(n, room.Seats(w.size))
}

// occupy gives n tasks their room, and charges the host the app's reserve where that is more.
func (w *Waiting) occupy(room *purchase.Room, t tenancy, n int) tenancy {
	next := tenancy{slices.Clone(t.load), make([]int64, len(t.load)), t.packages, true}
	room.Take(w.size, n)
	for place := range next.load {
		each, once := w.needs(&t, place)
		next.load[place] += each*int64(n) + once
		next.charge[place] = max(next.load[place], w.App.reserve[place])
		room.Free[place] -= next.charge[place] - t.charge[place] - w.size[place]*int64(n)
	}
	if pkg := w.Job.Package; pkg != "" && !w.Job.ExclusivePackage && !slices.Contains(t.packages, pkg) {
		next.packages = append(slices.Clip(t.packages), pkg)
	}
	return next
}

// affords is how many of a job's tasks its app's totals and max_hosts allow on a host.
func (f *Fleet) affords(w *Waiting, t *tenancy) int {
	if !t.occupies && w.App.MoreHosts == 0 {
		return 0
	}
	return f.withinTotals(w, t)
}

func (f *Fleet) withinTotals(w *Waiting, t *tenancy) int {
	n := purchase.NoLimit
	for place, name := range f.layout {
		if left, limited := w.App.Left[name]; limited {
			each, once := w.needs(t, place)
			n = min(n, within(int64(left), each, once))
		}
	}
	return n
}

// spend takes n tasks on a host off the totals of their app.
func (f *Fleet) spend(w *Waiting, t *tenancy, n int) {
	for place, name := range f.layout {
		if _, limited := w.App.Left[name]; limited {
			each, once := w.needs(t, place)
			w.App.Left[name] -= api.Quantity(each*int64(n) + once)
		}
	}
}

// settle gives n tasks of a bound job their room on a host.
func (f *Fleet) settle(h *Host, w *Waiting, n int) {
	a, t := w.App, f.tenancyOf(w.App, h)
	if !t.occupies && a.MoreHosts != purchase.NoLimit {
		a.MoreHosts--
	}
	f.spend(w, &t, n)
	a.tenancies[h] = w.occupy(f.roomOf(h), t, n)
}

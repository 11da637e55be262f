package core

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/reservation/timeline"
)

// amount is an exact sum, wide enough for a whole fleet.
type amount = timeline.Amount

func amountOf(t api.Total) amount { return timeline.OfTotal(t) }

// above is a − b, or zero.
func above(a, b amount) amount {
	if a.Less(b) {
		return amount{}
	}
	return a.Minus(b)
}

// account is the load of an app, or of a whole pool. It counts claims, and not the tasks that must leave.
type account struct {
	tasks, packages api.Totals
	// admitted is the waiting tasks of jobs that were promised room.
	admitted api.Totals
	// unused is what is reserved and not taken.
	unused map[string]amount
}

func newAccount() account {
	return account{tasks: api.Totals{}, packages: api.Totals{}, admitted: api.Totals{}, unused: map[string]amount{}}
}

func (a *account) load(resource string) amount {
	return amountOf(a.tasks[resource]).Plus(amountOf(a.packages[resource]))
}

// ledger is the account of a pool.
type ledger struct{ account }

// openLedger starts a pool's account, which costs each placement a little.
func (c *Core) openLedger(p *pool) {
	if p.ledger != nil {
		return
	}
	p.ledger = &ledger{newAccount()}
	for _, j := range c.jobs {
		if j.pool == p {
			j.countRunningLoad(1)
			j.countLoad(j.Spec.Size, len(j.claims))
		}
	}
}

func (p *pool) hasReserves() bool { return p.ledger != nil && len(p.ledger.unused) > 0 }

func (j *job) countLoad(size api.Resources, n int) {
	if j.pool.ledger == nil {
		return
	}
	if j.pool.ledger.tasks.Add(size, n); j.app != nil {
		j.app.tasks.Add(size, n)
		j.app.sync()
	}
}

func (j *job) countRunningLoad(n int) {
	for t := range j.started() {
		if t.State == api.TaskPlaced && t.Stop == nil {
			j.countLoad(t.Size, n)
		}
	}
}

func (j *job) countAdmitted(n int) {
	if j.Spec.Waits() {
		return
	}
	if j.pool.ledger.admitted.Add(j.Spec.Size, n); j.app != nil {
		j.app.admitted.Add(j.Spec.Size, n)
	}
}

func reserved(spec *api.App, resource string) amount {
	return timeline.Of(spec.Resources[resource].Reserve).Times(int64(spec.MinHosts))
}

// sync brings the app's packages and unused reserves up to date, in its own account and in the pool's.
func (a *app) sync() {
	a.touch()
	pool := a.pool.ledger
	if len(a.packages)+len(a.Spec.Packages)+len(a.Spec.UpgradeTo) > 0 {
		for name, total := range a.packages {
			pool.packages[name] = amountOf(pool.packages[name]).Minus(amountOf(total)).Total()
		}
		clear(a.packages)
		for charge, times := range a.charges.PackageCharges() {
			a.packages.Add(charge, times)
			pool.packages.Add(charge, times)
		}
	}
	for name := range a.unused {
		if _, listed := a.Spec.Resources[name]; !listed || a.Spec.MinHosts == 0 {
			a.setUnused(name, amount{})
		}
	}
	if a.Spec.MinHosts > 0 {
		for name := range a.Spec.Resources {
			a.setUnused(name, above(reserved(a.Spec, name), a.load(name)))
		}
	}
}

func (a *app) setUnused(resource string, unused amount) {
	before := a.unused[resource]
	if before == unused {
		return
	}
	set := func(table map[string]amount, to amount) {
		if table[resource] = to; to.IsZero() {
			delete(table, resource)
		}
	}
	set(a.unused, unused)
	set(a.pool.ledger.unused, a.pool.ledger.unused[resource].Minus(before).Plus(unused))
}

func (a *app) ownUnused(resource string) amount {
	if a == nil {
		return amount{}
	}
	return a.unused[resource]
}

// shortfall is how much of a resource the pool lacks for some tasks of a job, if they are to leave other apps' reserves alone.
func (j *job) shortfall(resource string, unused amount, tasks int) amount {
	p, own := j.pool, j.app.ownUnused(resource)
	need, capacity := timeline.Of(j.Spec.Size[resource]).Times(int64(tasks)), amountOf(p.enabled[resource])
	if unused == own || !own.Less(need) || capacity == timeline.Unlimited {
		return amount{}
	}
	return above(p.ledger.load(resource).Plus(unused.Minus(own)).Plus(need), capacity)
}

// hasUnreserved reports whether the job's next decision takes nothing of another app's unused reserve.
func (j *job) hasUnreserved() bool {
	if !j.pool.hasReserves() || len(j.claims) >= j.atOnce() {
		return true
	}
	for resource, unused := range j.pool.ledger.unused {
		if !j.shortfall(resource, unused, j.atOnce()).IsZero() {
			return false
		}
	}
	return true
}

// debt is what victims must give back to the pool before one more task of a job leaves all reserves whole.
type debt struct {
	job  *job
	owed map[string]amount
}

// debt is nil if nothing is owed.
func (j *job) debt() (d *debt) {
	if !j.pool.hasReserves() {
		return nil
	}
	for resource, unused := range j.pool.ledger.unused {
		if short := j.shortfall(resource, unused, 1); !short.IsZero() {
			if d == nil {
				d = &debt{j, map[string]amount{}}
			}
			d.owed[resource] = short
		}
	}
	return d
}

// paidBy reports whether the tasks that are gone free enough. What falls back into another app's reserve pays nothing.
func (d *debt) paidBy(tasks []*task, gone []int) bool {
	if d == nil {
		return true
	}
	for resource, owed := range d.owed {
		paid, taken := amount{}, map[*app]amount{}
		for at, t := range tasks {
			if gone[at] == 0 {
				continue
			}
			freed := timeline.Of(t.Size[resource])
			if a := t.job.app; a != nil && a != d.job.app {
				beyond := above(a.load(resource), reserved(a.Spec, resource).Plus(taken[a]))
				if taken[a] = taken[a].Plus(freed); beyond.Less(freed) {
					freed = beyond
				}
			}
			paid = paid.Plus(freed)
		}
		if paid.Less(owed) {
			return false
		}
	}
	return true
}

// overTotal names the first resource in which some more tasks would take the job's app above its total.
// A shared package counts only if withPackage is set.
func (j *job) overTotal(tasks int, withPackage bool) (resource string) {
	a := j.app
	if a == nil {
		return ""
	}
	for name, r := range a.Spec.Resources {
		if r.Total == 0 {
			continue
		}
		need, pkg := timeline.Of(j.Spec.Size[name]).Times(int64(tasks)), timeline.Of(a.charges.Package(j.Spec.Package)[name])
		if j.Spec.ExclusivePackage {
			need = need.Plus(pkg.Times(int64(tasks)))
		} else if withPackage {
			need = need.Plus(pkg.Times(int64(1 + len(a.claimed))))
		}
		if !need.IsZero() && timeline.Of(r.Total).Less(a.load(name).Plus(need)) && (resource == "" || name < resource) {
			resource = name
		}
	}
	return resource
}

// affordsPackageOn reports whether the app's total allows for the shared package that a host would have to start.
func (j *job) affordsPackageOn(h *host) bool {
	return j.Spec.Package == "" || j.Spec.ExclusivePackage || h.Shares(j.size) || h.claimsOf(j) > 0 || j.overTotal(j.atOnce(), true) == ""
}

// spare is the pool's free room in a resource, within its buffer, less what apps other than one have reserved. ok is false if that is unlimited.
func (p *pool) spare(resource string, except *app) (spare amount, ok bool) {
	capacity := amountOf(p.enabled[resource])
	if capacity == timeline.Unlimited {
		return spare, false
	}
	usable, _ := capacity.Percent(100*(1-p.spec.Buffer[resource]), 0)
	taken := p.ledger.load(resource).Plus(amountOf(p.ledger.admitted[resource]))
	return above(usable, taken.Plus(p.ledger.unused[resource].Minus(except.ownUnused(resource)))), true
}

func insufficient(resource string, need, spare amount, hint string) error {
	return api.ErrConflict.Errorf("insufficient capacity: it needs %s more %s, and the pool has %s that is neither in use nor reserved; %s",
		api.FormatTotal(resource, need.Total()), resource, api.FormatTotal(resource, spare.Total()), hint)
}

// admitApp refuses a definition that reserves more than the pool has left.
func (c *Core) admitApp(p *pool, spec *api.App) error {
	c.openLedger(p)
	for _, resource := range slices.Sorted(maps.Keys(spec.Resources)) {
		extra := reserved(spec, resource)
		if old := p.apps[spec.Name]; old != nil {
			extra = above(extra, timeline.Max(reserved(old.Spec, resource), old.load(resource)))
		}
		if spare, limited := p.spare(resource, nil); limited && spare.Less(extra) {
			return insufficient(resource, extra, spare, "use --force to reserve it all the same")
		}
	}
	return nil
}

// admitJob checks a job's app and, if the job does not wait, that all which it adds to an old one has room.
func (c *Core) admitJob(p *pool, old *job, spec *api.Job) error {
	if old == nil || old.Spec.Membership != spec.Membership || old.Spec.Owner != spec.Owner {
		if err := c.CheckMembership(spec); err != nil {
			return err
		}
	}
	if spec.Waits() {
		return nil
	}
	c.openLedger(p)
	a, adds := p.apps[spec.App], map[string]amount{}
	for resource, each := range spec.Size {
		if adds[resource] = timeline.Of(each).Times(int64(*spec.Count)); old != nil && old.Finished == 0 {
			adds[resource] = above(adds[resource], timeline.Of(old.Spec.Size[resource]).Times(int64(*old.Spec.Count)))
		}
	}
	for _, resource := range sortedNames(spec.Size) {
		if spare, limited := p.spare(resource, a); limited && spare.Less(adds[resource]) {
			return insufficient(resource, adds[resource], spare, "without wait: false it would queue")
		}
	}
	for _, resource := range sortedNames(spec.Size) {
		if a == nil || a.Spec.Resources[resource].Total == 0 || adds[resource].IsZero() {
			continue
		}
		total, after := a.Spec.Resources[resource].Total, a.load(resource).Plus(amountOf(a.admitted[resource])).Plus(adds[resource])
		if timeline.Of(total).Less(after) {
			return api.ErrConflict.Errorf("over total: app %q would have %s %s, and its total is %s",
				spec.App, api.FormatTotal(resource, after.Total()), resource, api.FormatQuantity(resource, total))
		}
	}
	return nil
}

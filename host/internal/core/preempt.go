package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/berth-scheduler/berth/host/internal/agenda"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/sdk"
)

// errUnfinished means that a search has used up its step, and will go on in the next.
var errUnfinished = errors.New("the step is over")

// minQuestions is how many hosts a search may ask about whatever is left of its step, so that it gets on.
const minQuestions = 8

// raid is one try to make room for a task, or for a whole gang. Until it is
// committed, its victims are only doomed, and nobody is told of its claims.
type raid struct {
	hearing
	job     *job
	bid     bid
	outlook *outlook
	budget  *budget
	// asked are the hosts whose killOrder was given for this raid.
	asked   map[*host]bool
	claims  []*claim
	victims []victim
	// debt is what the next victims must free beyond room on their host, if anything.
	debt  *debt
	ahead *foresight
}

// victim is a leader, and then the rest of its unit.
type victim []*task

// preempt claims room for as many of a job's tasks as it can, and reports whether the job should be tried again.
func (c *Core) preempt(j *job, budget *budget) (again bool) {
	for first := true; first || budget.left > 0; first = false {
		b, bids := j.bid()
		if !bids {
			break
		}
		r := c.newRaid(j, b, budget)
		found, err := r.plan()
		if !found {
			r.undo()
			if errors.Is(err, errUnfinished) {
				again = true
			} else if !again {
				c.stall(j.line, r, err)
			}
			break
		}
		r.commit()
		budget.spend()
		again = true
	}
	if again {
		j.pool.enqueue(j)
	}
	return again
}

func (c *Core) newRaid(j *job, b bid, budget *budget) *raid {
	r := &raid{job: j, bid: b, budget: budget, outlook: j.pool.outlook(j.line, b), asked: map[*host]bool{}}
	if r.hearing = (hearing{core: c, cause: sdk.CausePreemption, strategy: j.pool.orderName}); b.reserved {
		r.cause = sdk.CauseReservation
	}
	return r
}

// stall notes that a judge has stopped a line, if one has, and sees that it is asked again.
func (c *Core) stall(l *line, r *raid, err error) {
	why, p := r.outlook.spared, r.job.pool
	if err != nil {
		why = err.Error()
	}
	if why != "" && l.stalled == "" {
		p.preemption.stalled = append(p.preemption.stalled, l)
	}
	l.stalled = why
}

// plan finds room for all the tasks of the job's next decision.
func (r *raid) plan() (found bool, err error) {
	wanted := r.job.atOnce()
	if wanted > 1 && !r.withinReach(wanted) {
		return false, nil
	}
	r.ahead = r.core.foresee(r.job)
	defer r.ahead.end()
	for len(r.claims) < wanted {
		r.debt = r.job.debt()
		e, err := r.cheapest()
		if r.outlook.note(cmp.Or(r.spared, r.ahead.guarded())); err != nil && !errors.Is(err, errUnfinished) || r.outlook.spared != "" {
			r.core.agenda.SetBy(agenda.Subject{Kind: retryAlarm, Name: r.job.pool.spec.Name}, r.core.meta.Now.Add(retryAfter))
		}
		if e == nil {
			return false, err
		}
		for _, leader := range e.leaders {
			v := victim(leader.falling())
			r.ahead.suppose(true, v...)
			v.doom(true)
			r.victims = append(r.victims, v)
		}
		r.claim(e.host, e.room.Devices(r.job.size, nil))
		r.ahead.land(e.host)
	}
	// Room alone does not tell which victims a rule can do without.
	if j := r.job; wanted > 1 && r.ahead == nil && j.spread == nil && j.app == nil && !j.pool.hasReserves() {
		r.spareSurplus(wanted)
	}
	return true, nil
}

func (r *raid) withinReach(wanted int) bool {
	p := r.job.pool
	for member := range p.fleet.Selected(r.job.line.shape) {
		if h := p.host(member); wanted > 0 {
			wanted -= r.job.capPerHost(h, h.reach(r.bid).Slots(r.job.size))
		}
	}
	return wanted <= 0
}

// open reports whether the rules that change let the job claim more room on a host.
func (r *raid) open(h *host) bool {
	j := r.job
	held := h.held != nil && h.held.hold.job != j && h.held.hold.job.Spec.Priority >= r.bid.strength
	return !held && j.admitsMore(h) && (j.Spec.MaxPerHost == 0 || j.perHost[h]+h.claimsOf(j) < j.Spec.MaxPerHost)
}

// cheapest returns the eviction of the least cost, or nil. It asks the kill order only
// about hosts that may be the cheapest, and the policy only about the victims of one that is.
func (r *raid) cheapest() (*eviction, error) {
	p, o, shape := r.job.pool, r.outlook, r.job.line.shape
	o.catchUp()
	var aside []prospect
	defer func() {
		for _, next := range aside {
			o.add(next)
		}
	}()
	for next, found := o.first(); found; next, found = o.first() {
		if r.budget.left <= 0 && len(r.asked) >= minQuestions && p.remembers() && !r.job.Spec.Gang {
			return nil, errUnfinished
		}
		if o.take(); !p.fleet.Eligible(shape, next.host.Host) {
			continue
		}
		if !r.open(next.host) || !r.ahead.mayAllow(next.host, r.bid) || r.failsDebt(next.host) {
			aside = append(aside, next)
			continue
		}
		e, err := r.examine(next.host)
		if err != nil || e == nil && r.failsDebt(next.host) {
			aside = append(aside, next)
		}
		if e != nil || err != nil {
			return e, err
		}
	}
	return nil, nil
}

// failsDebt reports whether, without those that are spared, a host's victims cannot free enough of the pool.
func (r *raid) failsDebt(h *host) bool {
	return r.debt != nil && h.evict(r.bid, r.job.size, r.debt, h.tasks, r.hasSpared, nil) == nil
}

// examine returns the eviction on a host if it is the cheapest and the policy allows it.
func (r *raid) examine(h *host) (*eviction, error) {
	if !r.asked[h] && (r.debt != nil || !h.future(r.bid.yields).Fits(r.job.size) || !r.ahead.allows(h)) {
		r.budget.spend()
		order, err := r.core.askOrder(h.pool.order, h, h.candidates(r.bid), r.cause, r.job)
		if err != nil {
			return nil, err
		}
		h.killOrder, r.asked[h] = order, true
	}
	for {
		e := h.evict(r.bid, r.job.size, r.debt, h.killOrder, r.hasSpared, r.ahead)
		if e == nil || !r.outlook.beats(e) {
			return nil, nil
		}
		if !slices.ContainsFunc(e.leaders, r.spares) {
			return e, nil
		}
		if r.failure != nil {
			return nil, r.failure
		}
	}
}

func (r *raid) claim(h *host, devices []int) {
	cl := &claim{Claim: record.Claim{Job: r.job.Spec.Name, Devices: devices, Reserved: r.bid.reserved}, job: r.job, host: h}
	cl.enter()
	r.claims = append(r.claims, cl)
}

func (t *task) setDoomed(doomed bool) {
	switch {
	case doomed && !t.doomed:
		t.job.countLoadOf(t.Task, -1)
	case t.doomed && !doomed:
		t.job.countLoadOf(t.Task, 1)
	}
	t.doomed = doomed
}

func (v victim) doom(doomed bool) {
	for _, t := range v {
		t.setDoomed(doomed)
		t.job.pool.fleet.Touch(t.host.Host)
	}
}

func (r *raid) unclaim() {
	for _, cl := range slices.Backward(r.claims) {
		cl.withdraw()
	}
	r.claims = nil
}

func (r *raid) undo() {
	r.unclaim()
	for _, v := range r.victims {
		v.doom(false)
	}
}

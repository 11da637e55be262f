package core

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
	"github.com/berth-scheduler/berth/host/internal/provision"
)

// One purchase looks at this many waiting jobs, which may differ in this many ways in the hosts that they accept.
const maxWaitingJobs, maxWaitingClasses = 20_000, 256

var (
	tooManyJobs    = fmt.Sprintf("one purchase looks at %d jobs, and as many wait before it", maxWaitingJobs)
	tooManyClasses = fmt.Sprintf("one purchase looks at %d different choices of hosts, and the jobs before it have as many", maxWaitingClasses)
	tooManyBound   = fmt.Sprintf("one purchase looks at %d jobs that an app or a spread binds, and as many wait before it", maxBoundJobs)
)

const weakest = math.MinInt

// round is a purchase, or a pass, that has been planned and not committed.
type round struct {
	fleet     *provision.Fleet
	unserved  []api.UnservedJob
	outcome   *provision.Outcome
	lastLease uint64
}

func (r *round) problems() (problems []string) {
	for _, err := range []error{r.outcome.Err, r.outcome.Limited} {
		if err != nil {
			problems = append(problems, err.Error())
		}
	}
	return problems
}

// planRound serves waiting work first, so that a pass keeps the hosts which that counts on.
func (c *Core) planRound(p *pool, pass bool) *round {
	r := &round{fleet: c.describeFleet(p), lastLease: c.meta.LastLease}
	market := &provision.Market{
		Now: c.meta.Now, Pool: p.spec.Name, Settings: p.spec.Provisioning, Calculator: p.supply.calculator, Experience: p.supply.Flavors,
		Flavors: func() []*api.Flavor { return c.flavorsOf(p) },
		NewName: func() string { return c.unusedName(p, &r.lastLease) },
	}
	if s := p.supply; s.PausedUntil > c.meta.Now {
		market.Paused = fmt.Errorf("purchases pause until %s: %w", s.PausedUntil.Std().Format(time.RFC3339), s.PausedBy)
	}
	waiting, passedOver := c.waitingWork(p)
	r.unserved = append(r.fleet.Serve(waiting, market), passedOver...)
	if pass {
		r.outcome = r.fleet.Pass(market, provision.Judges{Strategy: p.supply.excess, Gate: c.releaseGate(p)})
	}
	return r
}

// unusedName numbers hosts across all pools, so that no name comes twice.
func (c *Core) unusedName(p *pool, last *uint64) string {
	const digits = 21
	stem := strings.ToValidUTF8(p.spec.Name[:min(len(p.spec.Name), api.MaxNameBytes-digits)], "")
	for {
		*last++
		if name := stem + "-" + strconv.FormatUint(*last, 10); c.hosts[name] == nil && c.leases[name] == nil {
			return name
		}
	}
}

func (c *Core) describeFleet(p *pool) *provision.Fleet {
	f := &provision.Fleet{Now: c.meta.Now, Settings: p.spec.Provisioning, Hosts: make([]*provision.Host, 0, p.fleet.Len())}
	for member := range p.fleet.Hosts() {
		h := p.host(member)
		shown := &provision.Host{
			Host: h.Spec, State: h.state(), Used: h.Charged(), Devices: h.DeviceUse(), Tasks: h.tenants(), Owned: h.tenants(),
			Price: c.priceOf(h), Created: h.Created, EmptySince: h.EmptySince,
		}
		if h.lease != nil {
			shown.Promised = h.lease.Promised
		}
		f.Hosts = append(f.Hosts, shown)
	}
	var lingering api.Total
	for name, l := range c.leases {
		if l.Pool == p.spec.Name && c.hosts[name] == nil && c.checkProvider(l.Provider) == nil {
			f.Lingering.Hosts, lingering = f.Lingering.Hosts+1, addPrice(lingering, l.Price, 1)
		}
	}
	f.Lingering.Cost = priceOfTotal(lingering)
	return f
}

func (h *host) state() api.HostState {
	switch l := h.lease; {
	case l != nil && l.Stage == provision.Releasing:
		return api.HostReleasing
	case l != nil && l.Coming():
		return api.HostProvisioning
	case h.Spec.IsCordoned() && !h.Spec.Retiring && h.up():
		return api.HostParked
	case h.Down || !h.up():
		return api.HostFailed
	case h.HadTasks:
		return api.HostActive
	}
	return api.HostReady
}

// releaseGate keeps the capacity that reservations have booked or apps have reserved, and then asks the decision policy.
func (c *Core) releaseGate(p *pool) func(*provision.Host) provision.Veto {
	left, enabled, covers := maps.Clone(p.bookable), maps.Clone(p.enabled), p.plan.Covered(c.meta.Now)
	return func(planned *provision.Host) provision.Veto {
		h := c.hosts[planned.Name]
		if h.bookable() && !covers(left, h.Spec.Capacity) {
			return provision.Veto{Reason: "reservations have booked its capacity"}
		}
		if p.reservesNeed(enabled, h) {
			return provision.Veto{Reason: "apps have reserved its capacity"}
		}
		veto := c.askRelease(h.Spec, c.statusOf(h), causeExcess, p.supply.excessName)
		if veto.Reason == "" && h.bookable() {
			left.Add(h.Spec.Capacity, -1)
		}
		if veto.Reason == "" && !h.closed() {
			enabled.Add(h.Spec.Capacity, -1)
		}
		return veto
	}
}

// The causes of a release, as the decision policy is told them.
const (
	causeExcess = "excess"
	causeFailed = "failed"
)

func (c *Core) askRelease(spec *api.Host, status api.HostStatus, cause, strategy string) provision.Veto {
	if c.decide == nil {
		return provision.Veto{}
	}
	subject := *spec
	subject.Status = &status
	verdict := c.decide(&api.DecisionInput{Action: api.ActionRelease, Cause: cause, Strategy: strategy, Now: c.meta.Now, Subject: &subject})
	switch messages := strings.Join(verdict.Deny, "; "); {
	case verdict.Failed:
		return provision.Veto{Reason: "the decision policy failed: " + messages, Failed: true}
	case verdict.Denied():
		return provision.Veto{Reason: "the decision policy denies its release: " + messages}
	}
	return provision.Veto{}
}

// waitingWork lists, in queue order, the tasks that lack nothing but a host, and the jobs of those that are too many for one purchase.
func (c *Core) waitingWork(p *pool) (waiting []*provision.Waiting, passedOver []api.UnservedJob) {
	var jobs []*job
	for _, l := range p.queue.lines {
		for j := l.head; j != nil; j = j.next {
			jobs = append(jobs, j)
		}
	}
	slices.SortFunc(jobs, func(a, b *job) int {
		return cmp.Or(cmp.Compare(b.line.strength(), a.line.strength()), cmp.Compare(a.ID, b.ID))
	})
	suitor := suitor{core: c, classes: map[string]bool{}, denied: map[[2]string]bool{}, shunned: p.supply.Flavors.Shunned(), apps: map[*app]*provision.App{}}
	for _, j := range jobs {
		allowed, _ := p.allowance(j.Spec)
		tasks := j.tasksToBuyFor(min(j.waiting()-len(j.claims), allowed))
		if tasks <= 0 || j.Spec.Gang && tasks < j.waiting() {
			continue
		}
		passOver := func(reason string) {
			passedOver = append(passedOver, api.UnservedJob{Job: j.Spec.Name, Tasks: tasks, Reason: reason})
		}
		if len(waiting) == maxWaitingJobs {
			passOver(tooManyJobs)
		} else if w := suitor.describe(j, tasks); w == nil {
			passOver(tooManyClasses)
		} else if !suitor.bind(w, j) {
			passOver(tooManyBound)
		} else {
			waiting = append(waiting, w)
			p.chargeOwner(j.Spec.Owner, j.Spec.Size, tasks)
		}
	}
	for _, w := range waiting {
		p.chargeOwner(w.Job.Owner, w.Job.Size, -w.Tasks)
	}
	return waiting, passedOver
}

// suitor says which hosts jobs accept, during one round.
type suitor struct {
	core    *Core
	classes map[string]bool
	// denied is the placement policy's verdicts, by job key and host key.
	denied  map[[2]string]bool
	shunned map[string][]string
	apps    map[*app]*provision.App
	// bound counts the jobs that an app or a spread binds.
	bound int
}

func (s *suitor) describe(j *job, tasks int) *provision.Waiting {
	c, spec, policyKey := s.core, j.Spec, ""
	if c.gate != nil {
		policyKey = c.gate.JobKey(spec)
	}
	class := policyKey
	if owner := j.line.shape.Identity().Owner; len(spec.Selector) > 0 || owner != "" {
		class = fmt.Sprintf("%q %q %q", policyKey, owner, spec.Selector)
	}
	if !s.classes[class] && len(s.classes) == maxWaitingClasses {
		return nil
	}
	s.classes[class] = true
	return &provision.Waiting{
		Job: spec, Tasks: tasks, Class: class, Shuns: s.shunned[j.revisionName()],
		Suits:  func(h *provision.Host) bool { return s.suits(j.line.shape, spec, policyKey, h.Host) },
		Placed: func(h *provision.Host) int { return j.perHost[c.hosts[h.Name]] },
	}
}

func (s *suitor) suits(shape *placement.Shape, job *api.Job, policyKey string, host *api.Host) bool {
	gate := s.core.gate
	if matches := shape.Selects(&placement.Host{Spec: host}); !matches || gate == nil {
		return matches
	}
	key := [2]string{policyKey, gate.HostKey(host)}
	denied, known := s.denied[key]
	if !known {
		denied = gate.Check(job, host).Denied()
		s.denied[key] = denied
	}
	return !denied
}

// revisionName changes whenever the hosts that a job accepts may have.
func (j *job) revisionName() string {
	return strconv.FormatUint(j.ID, 10) + "." + strconv.Itoa(j.Revision)
}

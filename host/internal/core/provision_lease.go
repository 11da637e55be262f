package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
	"github.com/berth-scheduler/berth/host/internal/provision"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// askPolicyAgain is when a failed host that the decision policy kept is proposed again.
const askPolicyAgain = api.Duration(time.Minute)

// lease is a provision.Lease with the call that is due or under way. It may outlive its host, or have none.
type lease struct {
	mark
	provision.Lease
	// queued is set while it waits for TakeCall, and busy from then until Answer.
	queued, busy bool
	// fruitless counts the calls since it last moved on.
	fruitless int
}

func (l *lease) alarm(kind alarmKind) subject { return subject{kind: kind, name: l.Host} }

// up reports whether the provider, if there is one, has supplied the host and is not taking it back.
func (h *host) up() bool { return h.lease == nil || h.lease.Stage == provision.Up }

// order records a host that is to be bought. The provider hears of it once that is durable.
func (c *Core) order(p *pool, planned *provision.Host) {
	if !p.fleet.CanHold(planned.Capacity) {
		c.complain(p, ofPass, fmt.Sprintf("flavor %s would bring the pool's hosts to more than %d resource names", planned.Flavor, placement.MaxResources))
		return
	}
	flavor, _ := c.flavors.Get(planned.Flavor)
	// With the time in it, no key comes twice even if the state is set back to a backup.
	c.meta.LastOrder = max(c.meta.LastOrder+1, c.meta.Now)
	l := c.addLease(provision.Lease{
		ID: strconv.FormatInt(int64(c.meta.LastOrder), 36), Host: planned.Name, Pool: p.spec.Name, Provider: p.spec.Provisioning.Provider,
		Stage: provision.Ordered, Unsent: true, For: planned.For, Promised: planned.Promised,
		Flavor: planned.Flavor, Price: planned.Price, Labels: planned.Labels, Size: flavor.spec.Size, Expected: planned.Capacity,
		Deadline: c.meta.Now.Add(p.spec.Provisioning.BootTimeout),
	})
	c.journal.leases.changed(l)
	h := c.addHost(p, planned.Host, record.HostState{Created: c.meta.Now})
	c.journal.hosts.changed(h)
	c.announce(api.Created, h.Spec)
	c.emit(api.EventOrdered, h.Spec.Ref(), fmt.Sprintf("%s at %v an hour, for %s", planned.Flavor, planned.Price, planned.For))
	p.supply.settling = true
	c.scheduleLease(l, 0)
}

func (c *Core) addLease(stored provision.Lease) *lease {
	l := &lease{Lease: stored}
	if c.leases[l.Host] = l; c.hosts[l.Host] != nil {
		c.hosts[l.Host].lease = l
	}
	return l
}

// releaseHost commits the release of an empty host, which from now on takes no task.
func (c *Core) releaseHost(h *host) {
	if h.lease == nil {
		c.addLease(provision.Lease{
			Host: h.Spec.Name, Pool: h.Spec.Pool, Provider: h.pool.spec.Provisioning.Provider, Stage: provision.Up,
			Flavor: h.Spec.Flavor, Price: c.priceOf(h),
		})
	}
	c.moveLease(h.lease, h.lease.Release())
}

// moveLease takes a lease to its next stage.
func (c *Core) moveLease(l *lease, next provision.Lease) {
	h, was := c.hosts[l.Host], l.Lease
	switch {
	case h == nil && (next.Stage == provision.Up || next.Coming()):
		next = next.Fail(&provision.Failure{Kind: provision.Fatal, Message: "the host was deleted"})
	case next.Coming() && h.Agent:
		next.Stage, next.Problem = provision.Up, nil
	}
	if l.fruitless = 0; h == nil {
		l.Lease = next
	} else {
		c.alter(h, func() { l.Lease = next })
	}
	c.journal.leases.changed(l)
	c.scheduleLease(l, 0)
	switch {
	case next.Stage == provision.Ended:
		c.endLease(l, h, was)
	case next.Stage == provision.Up && next.ID == "":
		c.dropLease(l)
	case next.Stage == provision.Up && next.Expected != nil:
		c.cameUp(h, l)
	case next.Stage == provision.Failed && was.Stage == provision.Up && h != nil:
		c.clearHost(h, fmt.Sprintf("host %s vanished at its provider", l.Host))
		c.wantPass(h.pool)
	}
	if p := c.pool(l.Pool); p != nil {
		c.followLease(p, was, next.Stage)
	}
}

// followLease has a pool make up for a host that is lost, and finish the pass that waited for an order.
func (c *Core) followLease(p *pool, was provision.Lease, now provision.Stage) {
	c.wantHosts(p)
	lost, accepted := now == provision.Failed || now == provision.Ended, now == provision.Starting || now == provision.Up
	forPass := was.Coming() && was.For != api.ForWaitingWork
	if forPass && (lost || accepted && was.Stage == provision.Ordered) || now == provision.Ended && p.supply.complaints[ofPass] != "" {
		c.wantPass(p)
	}
}

func (c *Core) endLease(l *lease, h *host, was provision.Lease) {
	if was.Stage == provision.Releasing {
		c.emit(api.EventReleased, api.Ref{Kind: api.KindHost, Name: l.Host}, "to provider "+l.Provider)
	}
	if h != nil {
		c.discardHost(h)
	}
	c.dropLease(l)
}

func (c *Core) dropLease(l *lease) {
	if delete(c.leases, l.Host); c.hosts[l.Host] != nil {
		c.hosts[l.Host].lease = nil
	}
	c.journal.leases.deleted(l)
}

// abandonLease gives back a bought host that an admin has deleted.
func (c *Core) abandonLease(h *host) {
	if l := h.lease; l != nil && l.Stage != provision.Releasing {
		c.moveLease(l, l.Lease)
	}
	c.wantPass(h.pool)
}

// scheduleLease sets the alarms that a lease's stage calls for, with the next call after a wait.
func (c *Core) scheduleLease(l *lease, wait api.Duration) {
	for _, kind := range []alarmKind{callAlarm, bootAlarm, giveBackAlarm} {
		c.agenda.cancel(l.alarm(kind))
	}
	if l.Coming() {
		c.agenda.set(l.alarm(bootAlarm), l.Deadline)
	}
	switch {
	case l.Stage == provision.Failed:
		c.agenda.set(l.alarm(giveBackAlarm), c.meta.Now.Add(wait))
	case l.Op() != "" && !l.busy && !l.queued:
		c.agenda.set(l.alarm(callAlarm), c.meta.Now.Add(wait))
	}
}

func (c *Core) ringLease(kind alarmKind, l *lease) {
	switch kind {
	case callAlarm:
		l.queued, c.calls[l.Provider] = true, append(c.calls[l.Provider], l)
	case bootAlarm:
		failure := &provision.Failure{Kind: provision.Fatal, Message: "it did not come up within the pool's boot_timeout"}
		if l.Problem != nil {
			failure.Message += "; the last error was " + l.Problem.Message
		}
		c.orderFailed(l, failure)
		c.moveLease(l, l.Fail(failure))
	default:
		c.giveBack(l)
	}
}

// giveBack releases a failed host without waiting for a pass, unless the policy keeps it.
func (c *Core) giveBack(l *lease) {
	spec := &api.Host{Kind: api.KindHost, Name: l.Host, Pool: l.Pool, Labels: l.Labels, HostUse: api.HostUse{Flavor: l.Flavor}}
	status := api.HostStatus{State: api.HostFailed, Price: l.Price}
	if h := c.hosts[l.Host]; h != nil {
		spec, status = h.Spec, c.statusOf(h)
	}
	if c.askRelease(spec, status, causeFailed, "").Reason != "" {
		c.scheduleLease(l, askPolicyAgain)
		return
	}
	c.moveLease(l, l.Release())
}

// orderFailed lets the flavor rest and the pool pause, so that what is broken is not bought over and over.
func (c *Core) orderFailed(l *lease, failure *provision.Failure) {
	c.emit(api.EventProvisionFailed, api.Ref{Kind: api.KindHost, Name: l.Host}, failure.Error())
	p, now := c.pool(l.Pool), c.meta.Now
	s := &p.supply
	if s.Flavors = s.Flavors.Failed(l.Flavor, failure, now); s.PausedUntil <= now {
		s.PausedUntil, s.PausedBy = now.Add(provision.Backoff(s.Pauses, firstPause, longestPause)), failure
		s.Pauses++
	}
	c.journal.pools.changed(p)
}

// HasCall reports whether TakeCall may have one for a provider.
func (c *Core) HasCall(provider string) bool { return len(c.calls[provider]) > 0 }

// TakeCall hands out a call that is due. It may be made once the state is durable, and must then be answered.
func (c *Core) TakeCall(provider string) (call provision.Call, found bool) {
	for !found && c.HasCall(provider) {
		l := c.calls[provider][0]
		if c.calls[provider] = c.calls[provider][1:]; !c.HasCall(provider) {
			delete(c.calls, provider)
		}
		call = provision.Call{Op: l.Op(), Lease: l.Lease}
		found = call.Op != ""
		l.queued, l.busy = false, found
	}
	return call, found
}

// Callees names, in order, the providers that have calls due.
func (c *Core) Callees() []string { return slices.Sorted(maps.Keys(c.calls)) }

// Answer takes in the result of a call.
func (c *Core) Answer(call provision.Call, answer provision.Answer) {
	defer c.review()
	if call.Op == provision.OpList {
		c.listed(call.Lease.Provider, answer)
		return
	}
	l := c.leases[call.Lease.Host]
	next := l.After(call.Op, answer)
	l.busy = false
	if l.Coming() && (next.Stage == provision.Failed || next.Stage == provision.Ended) {
		c.orderFailed(l, next.Problem)
	} else if next.Problem != nil && (l.Problem == nil || *l.Problem != *next.Problem) {
		c.emit(api.EventProvisionFailed, api.Ref{Kind: api.KindHost, Name: l.Host}, next.Problem.Error())
	}
	if l.Coming() && next.Stage == provision.Up {
		c.correctCapacity(c.hosts[l.Host], answer.Capacity)
	}
	if next.Stage != l.Stage {
		c.moveLease(l, next)
	} else {
		c.amendLease(l, next)
	}
	c.scheduleLease(l, l.waitAfter(call, answer))
}

func (l *lease) waitAfter(call provision.Call, answer provision.Answer) api.Duration {
	if l.Stage != call.Lease.Stage && l.Stage != provision.Starting || l.Op() == provision.OpCreate {
		return 0
	}
	l.fruitless++
	return cmp.Or(answer.Wait, provision.Wait(l.fruitless-1))
}

// amendLease changes a lease within its stage.
func (c *Core) amendLease(l *lease, next provision.Lease) {
	if next.Problem != l.Problem {
		if c.journal.leases.changed(l); c.hosts[l.Host] != nil {
			c.journal.hosts.statusChanged(c.hosts[l.Host])
		}
	}
	l.Lease = next
}

func (c *Core) correctCapacity(h *host, reported api.Resources) {
	spec := h.Spec.Clone()
	maps.Copy(spec.Capacity, reported)
	if _, err := c.defineHost(spec, false); err != nil {
		c.emit(api.EventProvisionFailed, h.Spec.Ref(), "its reported size is ignored: "+err.Error())
	}
}

// cameUp learns from a new host, and gives the waiting jobs the room that was bought for them.
func (c *Core) cameUp(h *host, l *lease) {
	p, s := h.pool, &h.pool.supply
	var smaller api.Resources
	if s.Flavors, smaller = s.Flavors.CameUp(l.Flavor, l.Expected, h.Spec.Capacity); len(smaller) > 0 {
		c.emit(api.EventSizeLearned, api.Ref{Kind: api.KindFlavor, Name: l.Flavor},
			fmt.Sprintf("host %s of pool %s has only %s", l.Host, l.Pool, smaller))
	}
	s.Pauses, s.PausedUntil, s.PausedBy = 0, 0, nil
	c.journal.pools.changed(p)
	c.noteUse(h)
	for _, promise := range l.Promised {
		if j := c.jobs[promise.Job]; j != nil && j.line != nil && j.pool == p {
			c.keepPromise(h, j, promise.Tasks)
		}
	}
	l.Expected, l.Promised = nil, nil
}

// keepPromise places tasks as the purchase packed them. Left to the queue, the
// first tasks would take hosts that were chosen for others, which would buy again.
func (c *Core) keepPromise(h *host, j *job, tasks int) {
	p := h.pool
	if !p.fleet.Eligible(j.line.shape, h.Host) {
		p.supply.Flavors = p.supply.Flavors.Shun(h.lease.Flavor, j.revisionName())
		return
	}
	if j.Spec.Gang || j.line.strength() < p.supply.outranked {
		return
	}
	rule := &taskRule{job: j, runTime: j.runTime(), now: c.meta.Now, only: func(other *host) bool { return other == h }}
	search := &finder{shape: j.line.shape, rule: rule}
	c.placeTasks(j, search, &budget{left: tasks})
	search.Close()
	c.settle(j)
}

// listed takes on the hosts that a provider has for this cluster and no lease
// accounts for, such as one that was made after its order had been given up.
func (c *Core) listed(provider string, answer provision.Answer) {
	for _, p := range c.pools {
		if p.supplied() && p.spec.Provisioning.Provider == provider {
			c.noteListing(p, answer.Failure)
		}
	}
	if answer.Failure == nil {
		c.askAfterUnlisted(provider, answer.Hosts)
	}
	for _, found := range answer.Hosts {
		if c.leases[found.Host] != nil {
			continue
		}
		stray := provision.Lease{ID: found.ID, Host: found.Host, Provider: provider, Stage: provision.Up}
		if h := c.hosts[found.Host]; h != nil {
			// It has joined and may have tasks, so only a pass gives it back.
			stray.Pool = h.Spec.Pool
		} else {
			stray = stray.Fail(&provision.Failure{Kind: provision.Fatal, Message: "provider " + provider + " has it, and no order accounts for it"})
			c.emit(api.EventProvisionFailed, api.Ref{Kind: api.KindHost, Name: found.Host}, stray.Problem.Error())
		}
		l := c.addLease(stray)
		c.journal.leases.changed(l)
		c.scheduleLease(l, 0)
	}
}

// askAfterUnlisted has the status asked of the bought hosts that a list lacks, unless an agent's silence
// would tell. A provider's records may lag behind an order, so they are not held against it before its deadline.
func (c *Core) askAfterUnlisted(provider string, listed []provision.Listed) {
	there := make(map[provision.Listed]bool, len(listed))
	for _, found := range listed {
		there[found] = true
	}
	for _, name := range slices.Sorted(maps.Keys(c.leases)) {
		l, h := c.leases[name], c.hosts[name]
		bought := l.Provider == provider && l.Stage == provision.Up && l.ID != "" && l.Deadline <= c.meta.Now
		if bought && h != nil && !h.Agent && !there[provision.Listed{Host: name, ID: l.ID}] {
			l.Unlisted = true
			c.scheduleLease(l, 0)
		}
	}
}

func (c *Core) noteListing(p *pool, failure *provision.Failure) {
	if failure == nil {
		c.complain(p, ofListing, "")
	} else {
		c.complain(p, ofListing, failure.Error())
	}
}

// statusOf is a host's status with what provisioning knows.
func (c *Core) statusOf(h *host) api.HostStatus {
	status := h.status()
	if status.Price = c.priceOf(h); h.lease != nil || h.pool.supplied() {
		status.State, status.Created, status.EmptySince = h.state(), h.Created, h.EmptySince
	}
	if h.lease != nil && h.lease.Problem != nil {
		status.Problem = h.lease.Problem.Error()
	}
	return status
}

func (c *Core) restoreSupply(state *record.Batch) error {
	for _, entry := range state.Flavors {
		c.flavors.Set(entry.Key, &flavor{spec: entry.Value})
	}
	for _, entry := range state.Leases {
		c.scheduleLease(c.addLease(*entry.Value), 0)
	}
	for _, entry := range state.Pools {
		p := c.pool(entry.Key)
		p.supply.Supply = entry.Value.Supply
		c.wantPass(p)
	}
	return nil
}

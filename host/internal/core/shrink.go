package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/sdk"
)

// ChangeHost resizes, drains or cordons a host. spec is what the change makes of its definition.
func (c *Core) ChangeHost(spec *api.Host, change api.HostChange, dryRun bool) (Outcome, error) {
	h, err := c.host(spec.Name)
	if err = cmp.Or(err, c.mayChange(api.KindHost)); err != nil {
		return Outcome{}, err
	}
	for _, number := range change.Devices {
		if *change.Cordon && !h.HasDevice(number) {
			return Outcome{}, api.ErrInvalid.Errorf("devices: host %q has no GPU %d", spec.Name, number)
		}
	}
	defer c.review()
	outcome, err := c.defineHost(spec, dryRun)
	if err != nil {
		return outcome, err
	}
	if change.Drain || len(change.Resize) > 0 && h.Overcommitted() {
		outcome.Change = api.Updated
	}
	switch {
	case dryRun:
	case change.Drain:
		c.drain(h, change.Grace)
	case len(change.Resize) > 0:
		c.resize(h, *cmp.Or(change.Grace, new(graceOf(spec))))
	}
	return outcome, nil
}

func graceOf(spec *api.Host) api.Duration {
	if spec.Grace == nil {
		return api.Never
	}
	return *spec.Grace
}

// overfull is Overcommitted without apps' reserves, for which nothing is killed.
func (h *host) overfull() bool { return h.Overcommitted() && h.Bare().Overcommitted() }

// resize replaces a host's deadline, once its capacity has been set.
func (c *Core) resize(h *host, grace api.Duration) {
	h.Shrunk = h.Overcommitted()
	if h.Deadline, h.Enforced = 0, false; h.overfull() && grace != api.Never {
		h.Deadline, h.Enforced = c.meta.Now.Add(grace), grace == 0
	}
	h.pool.holds.lastChange = c.meta.Now
	c.journal.hosts.changed(h)
	c.scheduleHost(h)
	c.unsettle(h)
}

// drain has all tasks leave. Repeating it with the same grace puts off nobody's deadline.
func (c *Core) drain(h *host, grace *api.Duration) {
	if old := h.Drain; old != nil && (old.Grace == grace || old.Grace != nil && grace != nil && *old.Grace == *grace) {
		return
	}
	h.pool.holds.lastChange = c.meta.Now
	c.alter(h, func() { h.Drain = &record.Drain{Since: c.meta.Now, Grace: grace} })
}

// scheduleHost sets a host's alarms from its state.
func (c *Core) scheduleHost(h *host) {
	deadline := h.Deadline
	if h.Enforced {
		deadline = 0
	}
	if h.Blocked != "" {
		c.agenda.setBy(subject{kind: blockedAlarm, name: h.Spec.Name}, c.meta.Now.Add(retryAfter))
	}
	c.agenda.set(subject{kind: hostAlarm, name: h.Spec.Name}, deadline)
}

// enforce acts on a shrink's deadline.
func (c *Core) enforce(h *host) {
	h.Enforced = true
	c.journal.hosts.changed(h)
	c.unsettle(h)
	c.review()
}

// sentence is one task that a shrink or a drain wants gone.
type sentence struct {
	task   *task
	killAt api.Time
	reason string
}

// clearance is all that a host's shrink and drain want, in kill order.
type clearance struct {
	sentences []sentence
	places    map[*task]int
	blocked   string
}

func (cl *clearance) add(leader *task, killAt api.Time, reason string) {
	if at, found := cl.places[leader]; found && cl.sentences[at].killAt <= killAt && leader.job.Spec.Gang {
		return
	}
	for _, t := range leader.unit() {
		if at, found := cl.places[t]; found {
			cl.sentences[at].killAt = min(cl.sentences[at].killAt, killAt)
		} else {
			cl.places[t] = len(cl.sentences)
			cl.sentences = append(cl.sentences, sentence{t, killAt, withSibling(reason, leader, t)})
		}
	}
}

// reviewShrink keeps the tasks under warning equal to the present victims.
func (c *Core) reviewShrink(h *host) {
	if h.Deadline != 0 && !h.overfull() {
		h.Deadline, h.Enforced = 0, false
		c.journal.hosts.changed(h)
	} else if h.Deadline != 0 && h.Deadline <= c.meta.Now && !h.Enforced {
		// Its alarm is about to ring.
		return
	}
	if h.Deadline == 0 && h.Drain == nil && h.Blocked == "" && len(h.warned) == 0 {
		c.scheduleHost(h)
		return
	}
	cl := clearance{places: map[*task]int{}}
	err := c.planShrink(h, &cl)
	if err == nil {
		err = c.planDrain(h, &cl)
	}
	switch {
	case err == nil:
		c.carryOut(h, &cl)
	case h.Enforced:
		// Warnings that cannot be confirmed must not turn into kills.
		c.carryOut(h, &clearance{})
		fallthrough
	default:
		cl.blocked = err.Error()
	}
	if cl.blocked != h.Blocked {
		h.Blocked = cl.blocked
		if c.journal.hosts.changed(h); h.Blocked != "" {
			c.emit(api.EventBlocked, h.Spec.Ref(), h.Blocked)
		}
	}
	c.scheduleHost(h)
}

// planShrink walks the kill order until nothing is short.
func (c *Core) planShrink(h *host, cl *clearance) error {
	if h.Deadline == 0 {
		return nil
	}
	by := max(h.Deadline, c.meta.Now)
	room, gone := h.Bare(), map[*task]bool{}
	for _, r := range h.remnants {
		room.Vacate(r.size, r.Devices)
	}
	var candidates []*task
	for _, t := range h.tasks {
		// An agent kills at the deadline by itself, so there is then no choosing afresh.
		if ours := t.clearsFor(h) && (!h.Agent || t.KillAt > c.meta.Now); t.Stop != nil && t.KillAt <= by && !ours {
			room.Vacate(t.size, t.Devices)
			gone[t] = true
		} else {
			candidates = append(candidates, t)
		}
	}
	if !room.Overcommitted() {
		return nil
	}
	order, hr, err := c.orderToClear(h, candidates, sdk.CauseResize, h.Enforced)
	if err != nil {
		return err
	}
	for _, leader := range order {
		if gone[leader] || !room.Relieves(leader.size) || hr.spares(leader) {
			continue
		}
		cl.add(leader, by, fmt.Sprintf("host %s shrank", h.Spec.Name))
		for _, t := range leader.unit() {
			if t.host == h && !gone[t] {
				room.Vacate(t.size, t.Devices)
				gone[t] = true
			}
		}
	}
	if room.Overcommitted() {
		cl.blocked = hr.spared
	}
	return hr.failure
}

func (c *Core) planDrain(h *host, cl *clearance) error {
	if h.Drain == nil || h.Drain.Grace != nil && *h.Drain.Grace == api.Never || len(h.tasks) == 0 {
		return nil
	}
	// All of them go, so a strategy that fails stops nothing.
	order, hr, err := c.orderToClear(h, slices.Clone(h.tasks), sdk.CauseDrain, true)
	if err != nil {
		return err
	}
	for _, t := range order {
		if final := t.Stop != nil && !t.revocable(); final && t.KillAt <= c.meta.Now || hr.spares(t) {
			continue
		}
		grace := *cmp.Or(h.Drain.Grace, t.job.Spec.Grace)
		killAt := h.Drain.Since.Add(grace)
		if !t.clearsFor(h) {
			// One that a policy has spared until now still gets its notice.
			killAt = c.meta.Now.Add(grace)
		} else if h.Drain.Since < c.meta.Now {
			killAt = max(killAt, t.KillAt)
		}
		cl.add(t, killAt, fmt.Sprintf("host %s is being drained", h.Spec.Name))
	}
	cl.blocked = cmp.Or(cl.blocked, hr.spared)
	return hr.failure
}

// clearsFor reports whether a task is under the warning of this host's shrink or drain.
func (t *task) clearsFor(h *host) bool {
	return t.Stop != nil && t.Stop.Host == h.Spec.Name && t.Stop.For == ""
}

// orderToClear asks the pool's kill order and, if that fails and it cannot wait, the built-in.
func (c *Core) orderToClear(h *host, tasks []*task, cause sdk.KillCause, urgent bool) ([]*task, *hearing, error) {
	hr := &hearing{core: c, cause: cause, strategy: h.pool.orderName}
	order, err := c.askOrder(h.pool.order, h, tasks, cause, nil)
	if err != nil && urgent {
		hr.strategy = builtinJudges.orderName
		order, err = c.askOrder(builtinJudges.order, h, tasks, cause, nil)
	}
	return order, hr, err
}

// carryOut warns or kills the sentenced, and reprieves the host's other victims.
func (c *Core) carryOut(h *host, cl *clearance) {
	for _, t := range h.stops() {
		_, sentenced := cl.places[t]
		if killed := t.host.Agent && t.KillAt <= c.meta.Now; t.clearsFor(h) && !sentenced && !killed {
			c.reprieve(t)
		}
	}
	for _, s := range cl.sentences {
		switch t := s.task; {
		case t.Stop == nil, t.clearsFor(h), t.revocable() && s.killAt < t.KillAt:
			c.condemn(t, record.Stop{Then: record.Preempt, Host: h.Spec.Name}, s.killAt, s.reason, true)
		case s.killAt < t.KillAt:
			c.condemn(t, *t.Stop, s.killAt, t.Reason, true)
		}
	}
}

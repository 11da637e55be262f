package core

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

const (
	// askAgainAfter is how long a placement policy's timeout stands as a denial.
	askAgainAfter = api.Duration(30 * time.Second)
	// retryAfter is when a kill that a policy or a strategy has stopped is proposed again.
	retryAfter = api.Duration(10 * time.Second)
	// retryPatience is how long after the last change such retries still count as Pending.
	retryPatience = api.Duration(time.Hour)
)

// SetClock moves the clock and fires nothing, so that a simulation can end
// tasks before the deadlines of the same instant.
func (c *Core) SetClock(now api.Time) { c.meta.Now = max(c.meta.Now, now) }

// Advance sets the clock, which never goes back, and fires what is due.
func (c *Core) Advance(now api.Time) {
	c.SetClock(now)
	c.ringDue()
	for _, p := range c.pools {
		c.lapseHolds(p)
		if p.askAgainAt != 0 && p.askAgainAt <= c.meta.Now {
			c.regate(p)
		}
	}
}

func (c *Core) ringDue() {
	for c.agenda.next() <= c.meta.Now {
		for s, due := c.agenda.pop(c.meta.Now); due; s, due = c.agenda.pop(c.meta.Now) {
			c.ring(s)
		}
		c.review()
	}
}

func (c *Core) ring(s subject) {
	switch s.kind {
	case hostAlarm:
		c.enforce(c.hosts[s.name])
	case taskAlarm:
		c.taskIsDue(c.jobs[s.name].tasks[s.number])
	case rollAlarm:
		c.rollIsDue(c.jobs[s.name])
	case remnantAlarm:
		c.remnantIsDue(c.hosts[s.name], s.number)
	case blockedAlarm:
		c.retry(c.hosts[s.name])
	case callAlarm, bootAlarm, giveBackAlarm:
		c.ringLease(s.kind, c.leases[s.name])
	case buyAlarm:
		c.pool(s.name).supply.buyDue = true
	case passAlarm:
		c.pool(s.name).supply.passDue = true
	case planAlarm:
		c.maintainPlan(c.pool(s.name))
	case followAlarm:
		c.refollow(c.pool(s.pool), s.name)
	default:
		c.pool(s.name).retryPreemptions()
	}
}

// Next is when something will next be due, or api.Forever.
func (c *Core) Next() api.Time {
	next := c.agenda.next()
	for _, p := range c.pools {
		next = min(next, p.holds.next(), p.movesAt())
		if p.askAgainAt != 0 {
			next = min(next, p.askAgainAt)
		}
	}
	return next
}

// Pending reports whether time alone could still place or stop a task. Holds, retries
// and periodic reservations go on for as long as anything waits, so Next cannot tell that.
func (c *Core) Pending() bool {
	counts := &c.agenda.counts
	if counts[hostAlarm]+counts[taskAlarm]+counts[rollAlarm]+counts[remnantAlarm]+counts[callAlarm]+counts[bootAlarm]+counts[buyAlarm] > 0 || c.agenda.next() <= c.meta.Now {
		return true
	}
	return slices.ContainsFunc(c.pools, func(p *pool) bool {
		retrying := counts[blockedAlarm]+counts[retryAlarm] > 0 && c.meta.Now < p.holds.lastChange.Add(retryPatience)
		return retrying || p.mayMove() || p.holds.blocking() || p.plan.Overbooked() || p.awaitsPlan() || p.supply.settling
	})
}

package core

import (
	"cmp"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

// askAgainAfter is how long a placement policy's timeout stands as a denial.
const askAgainAfter = api.Duration(30 * time.Second)

// timer is the end of a task's backoff, or a rollout's next move.
type timer struct {
	at    api.Time
	job   *job
	index int
}

// wholeJob is the index that names no single task.
const wholeJob = -1

func (t timer) before(other timer) bool {
	return cmp.Or(cmp.Compare(t.at, other.at), cmp.Compare(t.job.ID, other.job.ID), cmp.Compare(t.index, other.index)) < 0
}

// Advance sets the clock, which never goes back, and fires what is due.
func (c *Core) Advance(now api.Time) {
	c.meta.Now = max(c.meta.Now, now)
	for next, found := c.timers.Min(); found && next.at <= c.meta.Now; next, found = c.timers.Min() {
		c.timers.Delete(next)
		if next.index == wholeJob {
			next.job.rollout.timerAt = 0
		} else {
			c.endBackoff(next.job.tasks[next.index])
		}
		c.settle(next.job)
	}
	for _, p := range c.pools {
		c.lapseHolds(p)
		if p.askAgainAt != 0 && p.askAgainAt <= c.meta.Now {
			c.regate(p)
		}
	}
}

// Next is when something will next be due, or api.Forever.
func (c *Core) Next() api.Time {
	next := api.Forever
	if first, found := c.timers.Min(); found {
		next = first.at
	}
	for _, p := range c.pools {
		next = min(next, p.holds.next())
		if p.askAgainAt != 0 {
			next = min(next, p.askAgainAt)
		}
	}
	return next
}

// Pending reports whether time alone could still place or stop a task. Holds
// come and go for as long as anything waits, so Next cannot tell that.
func (c *Core) Pending() bool {
	for _, p := range c.pools {
		if p.holds.blocking() {
			return true
		}
	}
	return c.timers.Len() > 0
}

package core

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/sdk"
)

func (p *pool) killsOnExpiry() bool { return p.spec.Reservations.OnExpiry == api.ExpiryKill }

// expire acts once on the end of a reservation. It reports false if a policy's failure has put some of that off.
func (c *Core) expire(f *follower, ended bool) (done bool) {
	done = true
	for _, j := range f.sortedJobs() {
		if j.Expired == ended {
			continue
		}
		if ended && f.pool.killsOnExpiry() && !c.failJob(j, fmt.Sprintf("reservation %s ended", f.name)) {
			done = false
			continue
		}
		j.Expired = ended
		c.journal.jobs.changed(j)
	}
	return done
}

// failJob ends all of a job's tasks, with their grace, but for those that the policy spares.
func (c *Core) failJob(j *job, reason string) (done bool) {
	hr := hearing{core: c, cause: sdk.CauseReservation}
	tasks := slices.DeleteFunc(slices.Collect(j.started()), func(t *task) bool {
		return t.host == nil && t.State != api.TaskPending || t.host != nil && hr.spares(t)
	})
	if hr.failure != nil {
		return false
	}
	for _, t := range tasks {
		if t.host == nil {
			c.finish(t, api.TaskFailed, exit{reason: reason})
		} else {
			c.condemn(t, record.Stop{Then: record.Fail}, t.soonest(c.meta.Now.Add(*j.Spec.Grace)), reason, true)
		}
	}
	c.failWaiting(j, reason)
	c.settle(j)
	return true
}

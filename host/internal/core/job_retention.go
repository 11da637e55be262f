package core

import (
	"fmt"

	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
)

// finishedJobs orders finished jobs by their end, so that the oldest can be dropped.
type finishedJobs struct {
	byEnd *btree.BTreeG[*job]
	tasks int
}

func newFinishedJobs() finishedJobs {
	return finishedJobs{byEnd: newTree(func(a, b *job) bool {
		return a.Finished < b.Finished || a.Finished == b.Finished && a.ID < b.ID
	})}
}

func (f *finishedJobs) count(j *job, sign int) {
	f.tasks += sign * *j.Spec.Count
	if sign > 0 {
		f.byEnd.Set(j)
	} else {
		f.byEnd.Delete(j)
	}
}

func (c *Core) setFinished(j *job, finished bool) {
	c.countJob(j, -1)
	j.Finished = 0
	if finished {
		j.Finished = c.meta.Now
		c.emit(api.EventFinished, j.Spec.Ref(), fmt.Sprintf("%d done, %d failed", j.Status.Done, j.Status.Failed))
	}
	c.countJob(j, 1)
	c.journal.jobs.changed(j)
}

// trimFinished drops the jobs that finished first. The newest stays, whatever its size.
func (c *Core) trimFinished() {
	for c.opts.KeepFinished > 0 && c.finished.tasks > c.opts.KeepFinished && c.finished.byEnd.Len() > 1 {
		oldest, _ := c.finished.byEnd.Min()
		c.deleteJob(oldest, fmt.Sprintf("only the last %d finished tasks are kept", c.opts.KeepFinished))
	}
}

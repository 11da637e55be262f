package core

import (
	"fmt"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// task is one that has been placed at least once. Its record is shared with
// readers, so each change makes a new one.
type task struct {
	*record.Task
	job   *job
	index int

	// While it holds room: where, how much, and its place in host.tasks.
	host   *host
	size   *placement.Size
	onHost int
}

// neverPlaced is the record of a task that has none of its own yet.
var neverPlaced = record.Task{Task: api.Task{State: api.TaskPending, Devices: []int{}}}

// The wait before a restart doubles with each retry, unless the attempt ran for a good while.
const (
	firstBackoff = api.Duration(time.Second)
	maxBackoff   = api.Duration(5 * time.Minute)
	stableRun    = api.Duration(10 * time.Minute)
)

// store replaces a task's record.
func (c *Core) store(t *task, next *record.Task, event api.EventType) {
	j := t.job
	j.tally(t.Task, -1)
	j.tally(next, 1)
	t.Task = next
	c.journal.jobs.statusChanged(j)
	c.journal.tasks = append(c.journal.tasks, record.TaskEntry{JobID: j.ID, Index: t.index, Value: next})
	if event != "" {
		c.emitTask(event, &next.Task)
	}
}

// start commits a pick whose room has been taken.
func (c *Core) start(j *job, pick *placement.Pick) {
	t, h, now := j.takeWaiting(), j.pool.host(pick.Host), c.meta.Now
	c.meta.LastAllocation++
	next := &record.Task{
		Task: api.Task{
			Job: j.Spec.Name, Index: t.index, State: api.TaskPlaced, Host: h.Spec.Name, Devices: pick.Devices,
			Preemptions: t.Preemptions, Attempt: t.Attempt + 1, Allocation: c.meta.LastAllocation, Started: now,
		},
		Size: j.Spec.Size, Revision: j.Revision, Failures: t.Failures,
		Choice: record.Choice{Decider: j.pool.deciderOf(pick), Score: pick.Score, RunnersUp: pick.RunnersUp},
	}
	if j.Spec.Duration > 0 {
		next.Due = now.Add(j.Spec.Duration)
	}
	t.size, j.rollout.lastStart = j.size, now
	h.admit(t)
	j.pool.chargeOwner(j.Spec.Owner, next.Size, 1)
	c.store(t, next, api.EventPlaced)
	c.journal.hosts.statusChanged(h)
	if h.held != nil {
		c.heldHostChanged(h)
	}
	if j.pool.placed != nil {
		c.endLimitedHolds(j.pool)
	}
}

// vacate frees whatever a task has: its room, its place in the queue, or its timer.
func (c *Core) vacate(t *task) {
	j, h := t.job, t.host
	if h == nil {
		j.requeued.Delete(t.index)
		c.timers.Delete(timer{t.Due, j, t.index})
		return
	}
	j.pool.fleet.Give(h.Host, t.size, t.Devices)
	j.pool.chargeOwner(j.Spec.Owner, t.Size, -1)
	h.dismiss(t)
	c.journal.hosts.statusChanged(h)
	j.pool.gain(h)
	j.pool.holds.lastChange = c.meta.Now
	if h.held != nil {
		c.heldHostChanged(h)
	}
}

// exit is how an attempt ended.
type exit struct {
	code   *int
	reason string
}

// stopped frees a task and returns a copy of its record with the end noted.
func (c *Core) stopped(t *task, e exit) *record.Task {
	next := *t.Task
	if next.Reason, next.Due = e.reason, 0; t.host != nil {
		next.Ended, next.ExitCode = c.meta.Now, e.code
	}
	c.vacate(t)
	return &next
}

// finish ends a task for good.
func (c *Core) finish(t *task, state api.TaskState, e exit) {
	next := c.stopped(t, e)
	next.State = state
	event := api.EventDone
	if state == api.TaskFailed {
		event = api.EventFailed
	}
	c.store(t, next, event)
}

// requeue makes a task pending again, with this many retries used, to be placed after a backoff.
func (c *Core) requeue(t *task, e exit, retries int, backoff api.Duration) {
	next := c.stopped(t, e)
	next.State, next.Host, next.Devices, next.Failures = api.TaskPending, "", neverPlaced.Devices, retries
	if backoff > 0 {
		next.Due = c.meta.Now.Add(backoff)
		c.timers.Set(timer{next.Due, t.job, t.index})
	} else {
		t.job.requeued.Insert(t.index)
	}
	c.store(t, next, api.EventRequeued)
}

// endBackoff lets a task wait for a host.
func (c *Core) endBackoff(t *task) {
	next := *t.Task
	next.Due = 0
	t.job.requeued.Insert(t.index)
	c.store(t, &next, "")
}

// requeueWithGang takes a task's room away through no fault of its own, which uses up no retry.
func (c *Core) requeueWithGang(t *task, reason string) {
	if t.host == nil {
		return
	}
	c.requeue(t, exit{reason: reason}, t.Failures, 0)
	if t.job.Spec.Gang {
		for member := range t.job.started() {
			if member.State != api.TaskPending {
				c.requeue(member, exit{reason: reason}, member.Failures, 0)
			}
		}
	}
	c.settle(t.job)
}

// TaskHost returns the host of a task's latest placement, if it has one.
func (c *Core) TaskHost(jobName string, index int) string {
	if j := c.jobs[jobName]; j != nil && j.task(index) != nil {
		return j.task(index).Host
	}
	return ""
}

// EndTask records that an attempt has exited. A report about an earlier attempt changes nothing.
func (c *Core) EndTask(end api.TaskEnd) error {
	j, err := c.jobWithTask(end.Job, end.Index)
	if err != nil {
		return err
	}
	t, name := j.task(end.Index), api.TaskName(end.Job, end.Index)
	switch {
	case t == nil:
		return api.ErrConflict.Errorf("task %s has not been placed yet", name)
	case t.Attempt != end.Attempt:
		return api.ErrConflict.Errorf("task %s is at attempt %d, not %d", name, t.Attempt, end.Attempt)
	case end.Allocation != 0 && t.Allocation != end.Allocation:
		return api.ErrConflict.Errorf("task %s has allocation %d, not %d", name, t.Allocation, end.Allocation)
	case t.host == nil && (t.ExitCode == nil || *t.ExitCode == end.ExitCode):
		// Either a repeated report, or the exit of an attempt that Berth itself stopped.
		return nil
	case t.host == nil:
		return api.ErrConflict.Errorf("attempt %d of task %s has already ended with exit code %d", t.Attempt, name, *t.ExitCode)
	}
	c.exited(t, exit{&end.ExitCode, end.Reason})
	c.settle(j)
	c.trimFinished()
	return nil
}

func (c *Core) jobWithTask(name string, index int) (*job, error) {
	j := c.jobs[name]
	if j == nil {
		return nil, notFound(api.Ref{Kind: api.KindJob, Name: name})
	}
	if !j.has(index) {
		return nil, api.ErrNotFound.Errorf("job %q has no task %d", name, index)
	}
	return j, nil
}

func (c *Core) exited(t *task, e exit) {
	j, failed := t.job, *e.code != 0
	if failed {
		c.haltRollout(t)
	}
	// A gang's members that succeed wait for the last one, and then restart together.
	whole := j.Spec.Gang && (failed || j.Status.Done == *j.Spec.Count-1)
	retry := j.retries(t, failed) && (whole || !j.Spec.Gang)
	retries, backoff := t.Failures+1, c.backoff(t)
	switch {
	case retry:
		c.requeue(t, e, retries, backoff)
	case failed:
		c.finish(t, api.TaskFailed, e)
	default:
		c.finish(t, api.TaskDone, e)
	}
	if !whole {
		return
	}
	cause := exit{reason: fmt.Sprintf("task %d of the gang exited with code %d", t.index, *e.code)}
	for member := range j.started() {
		switch {
		case member == t:
		case retry:
			c.requeue(member, cause, retries, backoff)
		case failed && member.State != api.TaskDone:
			c.finish(member, api.TaskFailed, cause)
		}
	}
	if failed && !retry {
		c.failUnstarted(j, cause)
	}
}

// failUnstarted ends the members that a higher count added to a gang that has now failed.
func (c *Core) failUnstarted(j *job, cause exit) {
	for j.waiting() > 0 {
		t := j.takeWaiting()
		next := *t.Task
		next.Job, next.Index, next.State, next.Reason, next.Revision = j.Spec.Name, t.index, api.TaskFailed, cause.reason, j.Revision
		c.store(t, &next, api.EventFailed)
	}
}

func (j *job) retries(t *task, failed bool) bool {
	wanted := j.Spec.Restart == api.RestartAlways || failed && j.Spec.Restart == api.RestartOnFailure
	return wanted && (j.Spec.MaxRetries == nil || t.Failures < *j.Spec.MaxRetries)
}

func (c *Core) backoff(t *task) api.Duration {
	if c.meta.Now >= t.Started.Add(stableRun) {
		return firstBackoff
	}
	return min(firstBackoff<<min(t.Failures, 16), maxBackoff)
}

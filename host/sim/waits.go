package sim

import (
	"maps"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// Waits counts the stays of tasks in the queue, by length. A task that is never placed stays
// until it is deleted or the run ends, so that leaving it out cannot flatter a strategy.
type Waits map[api.Duration]int

// Percentiles returns, for each of some rising percentages, the shortest wait that so many stays do not exceed.
func (w Waits) Percentiles(percents ...float64) []api.Duration {
	total := 0
	for _, stays := range w {
		total += stays
	}
	found, passed := make([]api.Duration, len(percents)), 0
	next := 0
	for _, wait := range slices.Sorted(maps.Keys(w)) {
		for passed += w[wait]; next < len(percents) && float64(passed) >= math.Ceil(percents[next]*float64(total)/100); next++ {
			found[next] = wait
		}
	}
	return found
}

// queue times waits. Tasks that were never placed have no record, so it goes by
// each job's count of pending tasks, and takes them to leave in the order in which they came.
type queue struct {
	// byJob is by ID, and has only jobs with pending tasks.
	byJob          map[uint64]*waiters
	waits          map[int]Waits
	lastAllocation uint64
}

type waiters struct {
	priority, pending int
	arrivals          []arrival
}

type arrival struct {
	at    api.Time
	tasks int
}

func newQueue() queue { return queue{byJob: map[uint64]*waiters{}, waits: map[int]Waits{}} }

func (q *queue) follow(batch *record.Batch, now api.Time) {
	for _, id := range batch.DroppedJobs {
		if w := q.byJob[id]; w != nil {
			q.leave(w, w.pending, now)
			delete(q.byJob, id)
		}
	}
	placed := map[uint64]int{}
	counted := q.lastAllocation
	for _, entry := range batch.Tasks {
		// A placement is listed before anything else that happens to it, and they are listed in order.
		if task := entry.Value; task != nil && task.Allocation > counted {
			placed[entry.JobID]++
			counted = task.Allocation
		}
	}
	q.lastAllocation = counted
	for _, entry := range batch.Jobs {
		if job := entry.Value; job != nil {
			q.update(job, placed[job.ID], now)
		}
	}
}

func (q *queue) update(job *record.Job, placed int, now api.Time) {
	w := q.byJob[job.ID]
	if w == nil {
		w = &waiters{}
	}
	w.priority = job.Spec.Priority
	if came := job.Status.Pending + placed - w.pending; came > 0 {
		w.arrivals, w.pending = append(w.arrivals, arrival{now, came}), w.pending+came
	}
	if q.leave(w, w.pending-job.Status.Pending, now); w.pending > 0 {
		q.byJob[job.ID] = w
	} else {
		delete(q.byJob, job.ID)
	}
}

func (q *queue) leave(w *waiters, tasks int, now api.Time) {
	for w.pending -= tasks; tasks > 0; {
		first := &w.arrivals[0]
		gone := min(tasks, first.tasks)
		if q.waits[w.priority] == nil {
			q.waits[w.priority] = Waits{}
		}
		q.waits[w.priority][api.Duration(now-first.at)] += gone
		if tasks, first.tasks = tasks-gone, first.tasks-gone; first.tasks == 0 {
			w.arrivals = w.arrivals[1:]
		}
	}
}

func (q *queue) close(now api.Time) map[int]Waits {
	for _, w := range q.byJob {
		q.leave(w, w.pending, now)
	}
	return q.waits
}

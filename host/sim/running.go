package sim

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// running holds the tasks that will end by themselves, by when.
type running struct {
	byEnd *btree.BTreeG[*record.Task]
	// byJob is by the job's ID and then by index.
	byJob map[uint64]map[int]*record.Task
}

func newRunning() running {
	endsFirst := func(a, b *record.Task) bool {
		return cmp.Or(cmp.Compare(a.Due, b.Due), cmp.Compare(a.Allocation, b.Allocation)) < 0
	}
	return running{btree.NewBTreeGOptions(endsFirst, btree.Options{NoLocks: true}), map[uint64]map[int]*record.Task{}}
}

// follow keeps up with the core, so that an allocation that was lost ends nothing and prolongs no run.
func (r running) follow(batch *record.Batch) {
	for _, id := range batch.DroppedJobs {
		for _, task := range r.byJob[id] {
			r.byEnd.Delete(task)
		}
		delete(r.byJob, id)
	}
	for _, entry := range batch.Tasks {
		tasks := r.byJob[entry.JobID]
		if old := tasks[entry.Index]; old != nil {
			r.byEnd.Delete(old)
			if delete(tasks, entry.Index); len(tasks) == 0 {
				delete(r.byJob, entry.JobID)
			}
		}
		if task := entry.Value; task != nil && (task.State == api.TaskPlaced || task.State == api.TaskStopping) && task.Due != 0 {
			if tasks == nil {
				tasks = map[int]*record.Task{}
			}
			tasks[entry.Index], r.byJob[entry.JobID] = task, tasks
			r.byEnd.Set(task)
		}
	}
}

func (r running) nextEnd() api.Time {
	if task, found := r.byEnd.Min(); found {
		return task.Due
	}
	return api.Forever
}

func (r running) takeNext() api.TaskEnd {
	task, _ := r.byEnd.PopMin()
	return api.TaskEnd{Job: task.Job, Index: task.Index, Attempt: task.Attempt, Allocation: task.Allocation, Cause: api.EndOwn}
}

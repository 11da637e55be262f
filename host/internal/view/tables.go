package view

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/reservation"
)

type jobTable = btree.Map[string, *record.Job]

type tables struct {
	pools      btree.Map[string, *record.Pool]
	hosts      btree.Map[string, *record.Host]
	jobs       jobTable
	apps       btree.Map[string, *record.App]
	bookings   btree.Map[string, *reservation.Booking]
	flavors    btree.Map[string, *api.Flavor]
	strategies btree.Map[string, *record.Strategy]
	slots      btree.Map[string, *record.Slot]
	// jobsByState has, for each of states, the jobs with a task in it.
	jobsByState [len(states)]jobTable
	tasks       taskTable
}

var states = [...]api.TaskState{api.TaskPending, api.TaskPlaced, api.TaskStopping, api.TaskDone, api.TaskFailed}

// countsOf is in the order of states. A nil job has no tasks.
func countsOf(job *record.Job) (counts [len(states)]int) {
	if job == nil {
		return counts
	}
	s := &job.Status
	return [...]int{s.Pending, s.Placed, s.Stopping, s.Done, s.Failed}
}

func newTables() tables {
	return tables{tasks: taskTable{byJob: map[uint64][]taskCell{}, byHost: map[string]*[]taskKey{}}}
}

func (t *tables) apply(b *record.Batch) {
	update(&t.pools, b.Pools)
	update(&t.hosts, b.Hosts)
	update(&t.apps, b.Apps)
	update(&t.bookings, b.Reservations)
	update(&t.flavors, b.Flavors)
	update(&t.strategies, b.Strategies)
	update(&t.slots, b.Slots)
	for _, e := range b.Jobs {
		t.putJob(e.Key, e.Value)
	}
	for _, id := range b.DroppedJobs {
		t.tasks.drop(id)
	}
	for _, e := range b.Tasks {
		t.tasks.put(taskKey{e.JobID, e.Index}, e.Value)
	}
}

func update[T any](table *btree.Map[string, *T], entries []record.Entry[T]) {
	for _, e := range entries {
		put(table, e.Key, e.Value)
	}
}

// put deletes for a nil value.
func put[T any](table *btree.Map[string, *T], key string, value *T) (old *T) {
	if value == nil {
		old, _ = table.Delete(key)
	} else {
		old, _ = table.Set(key, value)
	}
	return old
}

func (t *tables) putJob(name string, job *record.Job) {
	before := countsOf(put(&t.jobs, name, job))
	for i, count := range countsOf(job) {
		if count > 0 {
			t.jobsByState[i].Set(name, job)
		} else if before[i] > 0 {
			t.jobsByState[i].Delete(name)
		}
	}
}

// jobsFor returns the smallest table that has every job of a query, whose state is valid.
// A job that is asked for by name must be found in any state.
func (t *tables) jobsFor(q api.Query) *jobTable {
	if at := slices.Index(states[:], q.State); at >= 0 && q.Name == "" {
		return &t.jobsByState[at]
	}
	return &t.jobs
}

// A taskTable finds the records of tasks by their job, and by their host.
type taskTable struct {
	// byJob is by job ID and then by index.
	byJob map[uint64][]taskCell
	// byHost is in no order.
	byHost map[string]*[]taskKey
}

type taskKey struct {
	job   uint64
	index int
}

type taskCell struct {
	// record is nil if the task has none.
	record *record.Task
	// place is where its host lists it.
	place int
}

func (c taskCell) host() string {
	if c.record == nil {
		return ""
	}
	return c.record.Host
}

func (t taskTable) put(key taskKey, task *record.Task) {
	cells := t.byJob[key.job]
	if key.index >= len(cells) {
		if task == nil {
			return
		}
		cells = append(cells, make([]taskCell, key.index+1-len(cells))...)
		t.byJob[key.job] = cells
	}
	old, cell := cells[key.index], &cells[key.index]
	if cell.record = task; cell.host() != old.host() {
		t.unlist(old)
		t.list(key, cell)
	}
}

func (t taskTable) drop(job uint64) {
	for _, cell := range t.byJob[job] {
		t.unlist(cell)
	}
	delete(t.byJob, job)
}

func (t taskTable) list(key taskKey, cell *taskCell) {
	if cell.host() == "" {
		return
	}
	keys := t.byHost[cell.host()]
	if keys == nil {
		keys = new([]taskKey)
		t.byHost[cell.host()] = keys
	}
	cell.place, *keys = len(*keys), append(*keys, key)
}

// unlist moves the host's last task into the cell's place.
func (t taskTable) unlist(cell taskCell) {
	if cell.host() == "" {
		return
	}
	keys := t.byHost[cell.host()]
	last := len(*keys) - 1
	moved := (*keys)[last]
	(*keys)[cell.place], t.byJob[moved.job][moved.index].place = moved, cell.place
	if *keys = (*keys)[:last]; last == 0 {
		delete(t.byHost, cell.host())
	}
}

func (t taskTable) on(host string) []taskKey {
	if keys := t.byHost[host]; keys != nil {
		return *keys
	}
	return nil
}

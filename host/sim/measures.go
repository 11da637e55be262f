package sim

import (
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/manifest"
)

// Measures are what happened along the way, which the final state does not show.
type Measures struct {
	// Waits are by priority.
	Waits map[int]Waits `json:"waits"`
	// Preemptions counts those of deleted jobs too.
	Preemptions int `json:"preemptions"`
	// LostHours is how long the preempted tasks had run, and Lost that times their size, by resource.
	LostHours float64            `json:"lost_hours"`
	Lost      map[string]float64 `json:"lost"`
	// StrandedGPU is a share of all GPU: room that is free, but that a GPU task of the workload could not use.
	StrandedGPU Level `json:"stranded_gpu"`
	Hosts       Level `json:"hosts"`
	// Waiting counts the pending tasks.
	Waiting Level `json:"waiting"`
	// HourlyCost is the price of the hosts.
	HourlyCost Level `json:"hourly_cost"`
	// Allocated is the share of each resource's capacity.
	Allocated map[string]*Level `json:"allocated"`
	// Deciding is the real time that placement took, so it alone differs between runs.
	Deciding api.Duration `json:"deciding"`
}

// observer takes Measures. A nil one takes none.
type observer struct {
	Measures
	queue    queue
	stranded stranded
}

func newObserver(entries []manifest.Entry) *observer {
	return &observer{
		Measures: Measures{Lost: map[string]float64{}, Allocated: map[string]*Level{}},
		queue:    newQueue(), stranded: newStranded(entries),
	}
}

// step runs one step of placement.
func (o *observer) step(step func() bool) (more bool) {
	if o == nil {
		return step()
	}
	began := time.Now()
	more = step()
	o.Deciding += api.Duration(time.Since(began))
	return more
}

func (o *observer) follow(batch *record.Batch, now api.Time) {
	if o == nil {
		return
	}
	o.queue.follow(batch, now)
	o.stranded.follow(batch)
	o.countLosses(batch)
}

func (o *observer) countLosses(batch *record.Batch) {
	preempted := map[uint64]bool{}
	for _, event := range batch.Events {
		if event.Type == api.EventPreempted {
			o.Preemptions++
			preempted[event.Task.Allocation] = true
		}
	}
	for _, entry := range batch.Tasks {
		task := entry.Value
		if task == nil || task.State != api.TaskPending || !preempted[task.Allocation] {
			continue
		}
		delete(preempted, task.Allocation)
		hours := time.Duration(task.Ended - task.Started).Hours()
		o.LostHours += hours
		for resource, amount := range task.Size {
			o.Lost[resource] += hours * float64(amount) / float64(api.One)
		}
	}
}

// hold notes that things have stood as they are from one time to another.
func (o *observer) hold(from, to api.Time, load *utilisation) {
	if o == nil {
		return
	}
	var hosts, waiting, cost float64
	for _, pool := range load.pools {
		if pool != nil {
			hosts, waiting, cost = hosts+float64(pool.Status.Hosts), waiting+float64(pool.Status.Pending), cost+pool.Status.HourlyCost
		}
	}
	begin, end := api.Duration(from-Start), api.Duration(to-Start)
	o.Hosts.hold(begin, end, hosts)
	o.Waiting.hold(begin, end, waiting)
	o.HourlyCost.hold(begin, end, cost)
	o.StrandedGPU.hold(begin, end, o.stranded.share())
	present := load.present()
	for resource := range present {
		if o.Allocated[resource] == nil {
			o.Allocated[resource] = &Level{}
		}
	}
	for resource, level := range o.Allocated {
		var share float64
		if now, exists := present[resource]; exists {
			share = now.allocated / now.capacity
		}
		level.hold(begin, end, share)
	}
}

func (o *observer) result(now api.Time, load *utilisation) *Measures {
	if o == nil {
		return nil
	}
	o.hold(now, now, load)
	measures := o.Measures
	measures.Waits = o.queue.close(now)
	return &measures
}

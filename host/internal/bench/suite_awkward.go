package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"github.com/berth-scheduler/berth/host/api"
)

func init() {
	register("awkward", "CPU time for each placement under workloads that defeat the caches, best-fit as WASM", awkward)
}

// An ordeal is a workload for a fleet of any size.
type ordeal struct {
	name string
	// oddHosts and oddJobs make no two alike. full fills the fleet first, and otherwise a third of it is.
	oddHosts, oddJobs, full bool
	// queue is how many jobs of different sizes wait, and can never fit.
	queue int
	// arrival changes the job that arrives next.
	arrival func(job *api.Job, random *rand.Rand, hosts int)
	// growth is the most that ten times the hosts may cost.
	growth float64
}

const hostsPerRack = 10

var ordeals = []ordeal{
	{name: "twelve shapes", growth: 2},
	{name: "no two jobs alike", oddJobs: true, growth: 10},
	{name: "no two hosts alike", oddHosts: true, growth: 2},
	{name: "neither alike", oddHosts: true, oddJobs: true, growth: 10},
	{name: "a selector each", growth: 10, arrival: func(job *api.Job, random *rand.Rand, hosts int) {
		racks := max(1, hosts/hostsPerRack)
		job.Selector = api.Selector{"rack": {strconv.Itoa(random.IntN(racks)), strconv.Itoa(random.IntN(racks)), job.Name}}
	}},
	{name: "churn when full", full: true, growth: 2},
	{name: "churn under a deep queue", full: true, queue: 10_000, growth: 2},
	{name: "large gangs", growth: 2, arrival: func(job *api.Job, _ *rand.Rand, hosts int) {
		job.Gang, job.Count = true, new(min(hosts, 500))
	}},
	{name: "preemption, no two alike", full: true, oddJobs: true, growth: 10, arrival: func(job *api.Job, _ *rand.Rand, _ int) {
		job.Priority = 1
	}},
}

func awkward(ctx context.Context, l *lab) (figures []figure, err error) {
	sizes := []int{10, 1000, 10_000, 100_000}
	if l.quick {
		sizes = sizes[:3]
	}
	for _, o := range ordeals {
		var before, worst float64
		for _, hosts := range sizes {
			s, err := l.withRig(ctx, o.fleet(hosts), func(r *rig) (sample, error) { return o.run(ctx, r, hosts) })
			if err != nil {
				return figures, fmt.Errorf("%s on %d hosts: %w", o.name, hosts, err)
			}
			each := float64(s.cpu.Microseconds()) / float64(s.done)
			if hosts > 1000 {
				worst = max(worst, each/before)
			}
			before = each
			figures = append(figures, figure{name: fmt.Sprintf("%s, %s hosts", o.name, digits(float64(hosts))), value: each, unit: "µs"})
		}
		figures = append(figures, figure{name: o.name + ", tenfold", value: worst, unit: "x", target: atMost(o.growth)})
	}
	return figures, nil
}

func (o ordeal) fleet(size int) []*api.Host {
	hosts := make([]*api.Host, size)
	for i := range hosts {
		capacity := cores(32 << (i % 3))
		if o.oddHosts {
			capacity[api.Memory] += api.Quantity(i) * api.One
		}
		hosts[i] = normal(&api.Host{Name: fmt.Sprint("host-", i), Capacity: capacity, Labels: api.Labels{"rack": strconv.Itoa(i / hostsPerRack)}})
	}
	return hosts
}

func someShape(random *rand.Rand) api.Resources {
	size := cores(2 << random.IntN(4))
	size[api.Memory] = size[api.Memory] / 4 * api.Quantity(2+random.IntN(3))
	return size
}

// prepare returns the jobs that it has filled the fleet with.
func (o ordeal) prepare(ctx context.Context, r *rig, random *rand.Rand, hosts int) (running []*api.Job, err error) {
	const coresPerHost, tasks = 75, 8
	left := api.Quantity(hosts*coresPerHost) * api.One
	if !o.full {
		left /= 3
	}
	for left > 0 {
		job := normal(&api.Job{Name: fmt.Sprint("old-", len(running)), Count: new(tasks), Size: someShape(random), Grace: new(api.Duration(0))})
		running, left = append(running, job), left-tasks*job.Size[api.CPU]
	}
	var queue []*api.Job
	for i := range o.queue {
		queue = append(queue, normal(&api.Job{Name: fmt.Sprint("stuck-", i), Size: api.Resources{api.CPU: 129*api.One + api.Quantity(i)}}))
	}
	if err := r.useScorer(ctx, "best-fit", api.RuntimeWASM); err != nil {
		return nil, err
	}
	if err := r.play(ctx, running); err != nil {
		return nil, err
	}
	return running, r.play(ctx, queue)
}

// run times arrivals, each after as many tasks have ended, so that the fleet stays as full as it is.
// There are more of them in a large fleet, or the first scan of each shape would be all that it measured.
func (o ordeal) run(ctx context.Context, r *rig, hosts int) (sample, error) {
	random := rand.New(rand.NewPCG(3, 3))
	running, err := o.prepare(ctx, r, random, hosts)
	if err != nil {
		return sample{}, err
	}
	wanted := max(20_000, hosts)
	if o.oddJobs {
		wanted = 500
	}
	var arrivals []*api.Job
	for tasks := 0; tasks < wanted; tasks += *arrivals[len(arrivals)-1].Count {
		job := &api.Job{Name: fmt.Sprint("new-", tasks), Size: someShape(random)}
		if o.oddJobs {
			job.Size[api.Memory] -= api.Quantity(tasks+1) * api.One
		}
		if o.arrival != nil {
			o.arrival(job, random, hosts)
		}
		arrivals = append(arrivals, normal(job))
	}
	var tasks []api.TaskEnd
	for _, job := range running {
		for index := range *job.Count {
			if r.TaskHost(job.Name, index) != "" {
				tasks = append(tasks, api.TaskEnd{Job: job.Name, Index: index, Attempt: 1})
			}
		}
	}
	return onOneCore(func() (int, error) { return r.churn(arrivals, tasks, random) })
}

// churn counts placements. A job of priority must make its own room.
func (r *rig) churn(arrivals []*api.Job, running []api.TaskEnd, random *rand.Rand) (placed int, err error) {
	r.events = map[api.EventType]int{}
	for i, job := range arrivals {
		for ended := 0; ended < *job.Count && job.Priority == 0 && len(running) > 0; ended++ {
			at := random.IntN(len(running))
			if err := r.EndTask(running[at]); err != nil {
				return 0, err
			}
			running[at], running = running[len(running)-1], running[:len(running)-1]
		}
		if _, err := r.Put(job, false); err != nil {
			return 0, err
		}
		r.settle()
		for index := range *job.Count {
			if r.TaskHost(job.Name, index) != "" {
				running = append(running, api.TaskEnd{Job: job.Name, Index: index, Attempt: 1})
			}
		}
		if (i+1)%flushEvery == 0 {
			r.flush()
		}
	}
	r.flush()
	return r.events[api.EventPlaced], nil
}

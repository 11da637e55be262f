package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/importer"
)

// fleetSize is the number of hosts that the core's targets are set for.
const fleetSize = 5000

// A workload is normalized hosts, and jobs in order of arrival.
type workload struct {
	hosts []*api.Host
	jobs  []*api.Job
}

func split(trace importer.Trace) (w workload) {
	for _, entry := range trace.Entries {
		switch object := entry.Object.(type) {
		case *api.Host:
			w.hosts = append(w.hosts, object)
		case *api.Job:
			w.jobs = append(w.jobs, object)
		}
	}
	return w
}

func (w workload) gpus() (total api.Quantity) {
	for _, host := range w.hosts {
		total += host.Capacity[api.GPU]
	}
	return total
}

// resample draws hosts from w, and then jobs until they ask for all the GPUs of those hosts.
func (w workload) resample(hosts int) (drawn workload) {
	random := rand.New(rand.NewPCG(1, 1))
	for i := range hosts {
		like := w.hosts[random.IntN(len(w.hosts))]
		drawn.hosts = append(drawn.hosts, normal(&api.Host{Name: fmt.Sprint("host-", i), Capacity: like.Capacity, Labels: like.Labels}))
	}
	for left := drawn.gpus(); left > 0; {
		like := w.jobs[random.IntN(len(w.jobs))]
		drawn.jobs = append(drawn.jobs, normal(&api.Job{Name: fmt.Sprint("job-", len(drawn.jobs)), Size: like.Size, Selector: like.Selector}))
		left -= like.Size[api.GPU]
	}
	return drawn
}

// normal is for objects that this program makes, so a refusal is a bug in it.
func normal[T api.Object](object T) T {
	normalized, err := api.Normalize(object)
	if err != nil {
		panic(err)
	}
	return normalized.(T)
}

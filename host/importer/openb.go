package importer

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

// OpenBOptions choose between replaying a trace and filling its cluster.
type OpenBOptions struct {
	// Fill is the GPU demand to reach, as a multiple of the hosts' GPUs. Zero replays the recorded times.
	Fill float64
	// Seed decides the order of hosts and jobs in a fill, and which jobs are copied or dropped.
	Seed int64
}

const (
	modelLabel  = "model"
	millisecond = api.Duration(time.Millisecond)
	second      = api.Duration(time.Second)
	maxMilliCPU = 1e15
	maxMiB      = int64(8 * api.Pi / api.Mi)
	maxSeconds  = int64(api.MaxDuration / second)
)

var (
	nodeColumns = columns{required: []string{"sn", "cpu_milli", "memory_mib", "gpu"}, optional: []string{"model"}}
	podColumns  = columns{
		required: []string{"name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli"},
		optional: []string{"gpu_spec", "qos", "creation_time", "deletion_time", "scheduled_time"},
	}
)

// pod is a job with the share of each GPU that its row asked for.
type pod struct {
	manifest.Entry
	share api.Quantity
}

func (p pod) job() *api.Job        { return p.Object.(*api.Job) }
func (p pod) demand() api.Quantity { return p.job().Size[api.GPU] }

// OpenB imports a node list and a pod list of Alibaba's 2023 GPU cluster trace.
func OpenB(nodeList, podList Input, opts OpenBOptions) (Trace, error) {
	hosts, err := readNodes(nodeList)
	if err != nil {
		return Trace{}, err
	}
	replay := opts.Fill == 0
	pods, timed, err := readPods(podList, replay)
	switch {
	case err != nil:
		return Trace{}, err
	case !replay:
		return fill(hosts, pods, opts)
	case !timed:
		note := podList.Name + " has no times, so its jobs arrive one a millisecond and never end"
		return Trace{Entries: append(hosts, oneAMillisecond(pods)...), Notes: []string{note}}, nil
	}
	slices.SortStableFunc(pods, func(a, b pod) int { return cmp.Compare(a.At, b.At) })
	for _, p := range pods {
		hosts = append(hosts, p.Entry)
	}
	return Trace{Entries: hosts}, nil
}

func oneAMillisecond(pods []pod) []manifest.Entry {
	entries := make([]manifest.Entry, len(pods))
	for i, p := range pods {
		entries[i] = p.Entry
		entries[i].At = api.Duration(i+1) * millisecond
	}
	return entries
}

// resources reads the two columns that nodes and pods share, and adds any GPUs.
func (r *row) resources(gpu api.Quantity) api.Resources {
	amounts := api.Resources{
		api.CPU:    api.Quantity(r.whole("cpu_milli", maxMilliCPU)) * api.Milli,
		api.Memory: api.Quantity(r.whole("memory_mib", maxMiB)) * api.Mi,
	}
	if gpu > 0 {
		amounts[api.GPU] = gpu
	}
	return amounts
}

func readNodes(in Input) (hosts []manifest.Entry, err error) {
	seen := lines{}
	err = readTable(in, nodeColumns, func(r *row) {
		gpus := api.Quantity(r.whole("gpu", api.MaxDevices)) * api.One
		host := &api.Host{Kind: api.KindHost, Name: r.text("sn"), Capacity: r.resources(gpus)}
		if model := r.text("model"); model != "" {
			host.Labels = api.Labels{modelLabel: model}
		}
		hosts = append(hosts, r.entry(host, seen))
	})
	if err == nil && len(hosts) == 0 {
		err = api.ErrInvalid.Errorf("%s: the list has no nodes", in.Name)
	}
	return hosts, err
}

func readPods(in Input, replay bool) (pods []pod, timed bool, err error) {
	seen := lines{}
	err = readTable(in, podColumns, func(r *row) {
		devices, share := r.whole("num_gpu", api.MaxDevices), api.Quantity(r.whole("gpu_milli", int64(api.One)))
		if devices > 1 && share != api.One {
			r.failf("a pod with %d GPUs takes them whole, so gpu_milli must be 1000, not %d", devices, int64(share))
		}
		job := &api.Job{Kind: api.KindJob, Name: r.text("name"), Size: r.resources(api.Quantity(devices) * share)}
		job.Selector = modelSelector(r.text("gpu_spec"))
		var at api.Duration
		if _, timed = r.places["creation_time"]; timed && replay {
			at, job.Duration = r.podTimes()
		}
		if qos := r.text("qos"); qos != "" && replay {
			job.Labels = api.Labels{"qos": qos}
		}
		entry := r.entry(job, seen)
		entry.At = at
		pods = append(pods, pod{entry, share})
	})
	if err == nil && len(pods) == 0 {
		err = api.ErrInvalid.Errorf("%s: the list has no pods", in.Name)
	}
	return pods, timed, err
}

func modelSelector(spec string) api.Selector {
	models := alternatives(spec)
	if len(models) == 0 {
		return nil
	}
	slices.Sort(models)
	return api.Selector{modelLabel: slices.Compact(models)}
}

// podTimes returns when a pod arrived and how long it ran. One that never
// started is given its whole life, and one that was never deleted has no duration.
func (r *row) podTimes() (at, duration api.Duration) {
	seconds := func(column string) api.Duration { return api.Duration(r.whole(column, maxSeconds)) * second }
	at, start := seconds("creation_time"), "creation_time"
	if !r.given("deletion_time") {
		return at, 0
	}
	if r.given("scheduled_time") {
		start = "scheduled_time"
	}
	if duration = seconds("deletion_time") - seconds(start); duration < 0 {
		r.failf("deletion_time is before %s", start)
	}
	// A duration of zero would mean that the pod never ends.
	return at, max(duration, millisecond)
}

package importer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

// DLRMOptions say what to do about hosts, of which the trace has none.
type DLRMOptions struct {
	// Load is how full the made-up hosts are at the trace's peak. Zero is DefaultLoad.
	Load float64
	// NoHosts leaves the hosts, and the jobs' selectors, out.
	NoHosts bool
}

// DefaultLoad leaves room for what packing wastes.
const DefaultLoad = 0.8

const (
	rdma      = "rdma"
	roleLabel = "role"
	// The roles are for instances without a GPU and with one.
	cpuRole, gpuRole = "CN", "HN"
)

var dlrmColumns = columns{
	required: []string{"instance_sn", "app_name", "cpu_request", "gpu_request", "memory_request", "creation_time", "deletion_time"},
	optional: []string{"rdma_request", "disk_request", "max_instance_per_node", "scheduled_time"},
}

var dlrmRequests = []struct {
	resource string
	unit     api.Quantity
}{{api.CPU, api.One}, {api.Memory, api.Gi}, {api.GPU, api.One}, {api.Disk, api.Gi}, {rdma, api.One}}

// dlrmHosts are the made-up hosts. An rdma of 100 is one card.
var dlrmHosts = map[string]api.Resources{
	cpuRole: {api.CPU: 192 * api.One, api.Memory: api.Ti, api.Disk: 4 * api.Ti, rdma: 100 * api.One},
	gpuRole: {api.CPU: 128 * api.One, api.Memory: api.Ti, api.GPU: 8 * api.One, api.Disk: 4 * api.Ti, rdma: 400 * api.One},
}

// cohort is what instances must share to be tasks of one job.
type cohort struct {
	app, size    string
	maxPerHost   int
	at, duration api.Duration
}

// DLRM imports Alibaba's 2025 trace of inference services. Each row is a task.
func DLRM(in Input, opts DLRMOptions) (trace Trace, err error) {
	if opts.Load = cmp.Or(opts.Load, DefaultLoad); !(opts.Load > 0 && opts.Load <= MaxFill) {
		return Trace{}, api.ErrInvalid.Errorf("the load must be above 0 and at most %d, as in 0.8 for 80%%", MaxFill)
	}
	seen, jobs := lines{}, map[cohort]*api.Job{}
	instant, capped := 0, false
	err = trace.readRows(in, dlrmColumns, func(r *row) {
		job, at := r.instance()
		entry := r.entry(job, seen)
		if r.flaw != "" {
			return
		}
		if capped = capped || job.MaxPerHost > 0; job.Duration == millisecond {
			instant++
		}
		key := cohort{job.Labels["app"], job.Size.String(), job.MaxPerHost, at, job.Duration}
		if first := jobs[key]; first != nil && *first.Count < api.MaxCount {
			*first.Count++
			return
		}
		jobs[key], entry.At = job, at
		trace.Entries = append(trace.Entries, entry)
	})
	if err != nil {
		return Trace{}, err
	}
	if instant > 0 {
		trace.Notes = append(trace.Notes, fmt.Sprintf("instances that were deleted no later than they started run for 1ms: there are %d", instant))
	}
	if capped {
		trace.Notes = append(trace.Notes, "max_instance_per_node holds among the instances that share a job (an app, a size and times), not across an app")
	}
	if sortByArrival(trace.Entries); !opts.NoHosts {
		err = trace.addDLRMHosts(opts.Load)
	}
	return trace, err
}

// instance reads a row. Empty times mean that it ran before the trace began, or after it ended.
func (r *row) instance() (job *api.Job, at api.Duration) {
	job = &api.Job{Kind: api.KindJob, Name: r.text("instance_sn"), Count: new(1), Size: api.Resources{}}
	for _, request := range dlrmRequests {
		column := request.resource + "_request"
		if _, present := r.places[column]; !present {
			continue
		}
		if amount := r.amount(column, r.text(column), request.unit); amount > 0 {
			job.Size[request.resource] = amount
		}
	}
	job.Labels = api.Labels{"app": r.text("app_name"), roleLabel: cpuRole}
	if job.Size[api.GPU] > 0 {
		job.Labels[roleLabel] = gpuRole
	}
	if column := "max_instance_per_node"; r.given(column) {
		job.MaxPerHost = max(r.integer(column), 0)
	}
	seconds := func(column string, absent api.Duration) api.Duration {
		if !r.given(column) {
			return absent
		}
		return r.span(column, r.text(column), second)
	}
	at = seconds("creation_time", seconds("scheduled_time", 0))
	if r.given("deletion_time") {
		job.Duration = max(seconds("deletion_time", 0)-seconds("scheduled_time", at), millisecond)
	}
	return job, at
}

// addDLRMHosts makes hosts for each role, and keeps its jobs to them.
func (t *Trace) addDLRMHosts(load float64) error {
	var fleet []manifest.Entry
	var made []string
	for _, role := range []string{cpuRole, gpuRole} {
		jobs := slices.DeleteFunc(slices.Clone(t.Entries), func(e manifest.Entry) bool { return e.Object.(*api.Job).Labels[roleLabel] != role })
		if len(jobs) == 0 {
			continue
		}
		capacity := maps.Clone(dlrmHosts[role])
		for _, entry := range jobs {
			job := entry.Object.(*api.Job)
			job.Selector = api.Selector{roleLabel: {role}}
			for resource, amount := range job.Size {
				capacity[resource] = max(capacity[resource], amount)
			}
		}
		count := math.Ceil(min(max(peakHosts(jobs, capacity)/load, 1), math.MaxInt32))
		hosts, err := madeHosts(strings.ToLower(role), int(count), func(int) *api.Host {
			return &api.Host{Capacity: capacity, Labels: api.Labels{roleLabel: role}}
		})
		if err != nil {
			return err
		}
		fleet, made = append(fleet, hosts...), append(made, fmt.Sprintf("%d of %s", len(hosts), capacity))
	}
	t.Entries = append(fleet, t.Entries...)
	t.Notes = append(t.Notes, fmt.Sprintf("the trace lists no hosts, so these are made up, to be %.4g%% full at its peak: %s", 100*load, strings.Join(made, "; ")))
	return nil
}

// peakHosts is the most hosts' worth of any resource that the jobs ask for at once.
func peakHosts(jobs []manifest.Entry, capacity api.Resources) (peak float64) {
	type change struct {
		at    api.Duration
		tasks int
		size  api.Resources
	}
	var changes []change
	for _, entry := range jobs {
		job := entry.Object.(*api.Job)
		if changes = append(changes, change{entry.At, *job.Count, job.Size}); job.Duration > 0 {
			changes = append(changes, change{entry.At + job.Duration, -*job.Count, job.Size})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.tasks, b.tasks)) })
	asked := api.Totals{}
	for _, c := range changes {
		asked.Add(c.size, c.tasks)
		for resource := range c.size {
			peak = max(peak, asked[resource].Float()*float64(api.One)/float64(capacity[resource]))
		}
	}
	return peak
}

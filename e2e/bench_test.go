package e2e

import (
	"fmt"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

const admission = `package berth.admission

deny contains "a job needs a team label" if {
	input.kind == "Job"
	not input.object.labels.team
}

deny contains "the owner is over its quota" if {
	input.kind == "Job"
	input.usage.cpu + input.object.count * input.object.size.cpu > 1e9
}
`

var guardedFlags = []string{"--policy", "policy", "--strategy", "scorer=best-fit.wasm"}

// guardedFleet serves hosts of 256 cores, with Rego admission and best-fit as WASM.
func guardedFleet(b *testing.B, hosts int) *site {
	s := newSite(b)
	s.write("policy/admission.rego", admission)
	s.build("best-fit.wasm", "../plugins/best-fit/cmd")
	s.serve(guardedFlags...)
	s.apply(fleet(hosts, api.Resources{api.CPU: 256 * api.One, api.Memory: 512 * api.Gi})...)
	return s
}

func smallJob(n int) *api.Job {
	return &api.Job{Name: fmt.Sprint("job-", n), Labels: api.Labels{"team": "bench"}, Size: api.Resources{
		api.CPU: api.Quantity(1+n%4) * 250, api.Memory: api.Quantity(1+n%3) * 512 * api.Mi,
	}}
}

// BenchmarkJobBatches sends 1,000 one-task jobs at a time, and waits until they are placed and durable.
func BenchmarkJobBatches(b *testing.B) {
	s, jobs, sent := guardedFleet(b, 5000), make([]api.Object, 1000), 0
	before := s.cpuSeconds()
	for b.Loop() {
		for i := range jobs {
			jobs[i] = smallJob(sent)
			sent++
		}
		require.Equal(b, 1, s.apply(jobs...)[len(jobs)-1].Status.Placed)
	}
	b.ReportMetric(float64(sent)/b.Elapsed().Seconds(), "jobs/s")
	b.ReportMetric((s.cpuSeconds()-before)*1e6/float64(sent), "server-µs/job")
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

// percentile is in milliseconds.
func percentile(times []time.Duration, percent int) float64 {
	slices.Sort(times)
	return times[len(times)*percent/100].Seconds() * 1000
}

// BenchmarkLoneJob times one job from its request until it is placed and durable,
// in turns with a bare append and sync on the same disk.
func BenchmarkLoneJob(b *testing.B) {
	s := guardedFleet(b, 5000)
	probe, err := os.Create(s.write("probe", ""))
	require.NoError(b, err)
	defer probe.Close()
	var jobs, syncs []time.Duration
	for b.Loop() {
		jobs = append(jobs, timed(func() { require.Equal(b, 1, s.apply(smallJob(len(jobs)))[0].Status.Placed) }))
		syncs = append(syncs, timed(func() {
			_, err := probe.Write(make([]byte, 1024))
			require.NoError(b, err)
			require.NoError(b, probe.Sync())
		}))
	}
	b.ReportMetric(percentile(jobs, 50), "p50-ms")
	b.ReportMetric(percentile(jobs, 99), "p99-ms")
	b.ReportMetric(percentile(syncs, 99), "sync-p99-ms")
	b.ReportMetric(percentile(jobs, 99)-percentile(syncs, 99), "over-sync-ms")
}

func (s *site) observed() *process.Process {
	server, err := process.NewProcess(int32(s.process.Pid))
	require.NoError(s.t, err)
	return server
}

func (s *site) cpuSeconds() float64 {
	times, err := s.observed().Times()
	require.NoError(s.t, err)
	return times.User + times.System
}

// watchMemory samples the server's resident memory until it exits, and then gives the peak.
func (s *site) watchMemory() <-chan uint64 {
	server, exited, result := s.observed(), s.exited, make(chan uint64, 1)
	go func() {
		var peak uint64
		for range time.Tick(poll) {
			memory, err := server.MemoryInfo()
			if err != nil || len(exited) > 0 {
				break
			}
			peak = max(peak, memory.RSS)
		}
		result <- peak
	}()
	return result
}

func (s *site) requireTasks(placed, pending int) {
	page, err := s.Pools(s.t.Context(), api.Query{Name: api.DefaultPool})
	require.NoError(s.t, err)
	require.Equal(s.t, placed, page.Items[0].Status.Placed)
	require.Equal(s.t, pending, page.Items[0].Status.Pending)
}

// BenchmarkTwoMillionTasks places them, and then starts a server on the data that they leave.
func BenchmarkTwoMillionTasks(b *testing.B) {
	const count = 2000
	jobs := make([]api.Object, 1000)
	for i := range jobs {
		job := smallJob(i)
		job.Count, jobs[i] = new(count), job
	}
	for b.Loop() {
		s := guardedFleet(b, 6100)
		peak, allPlaced := s.watchMemory(), func() { s.requireTasks(len(jobs)*count, 0) }
		b.ReportMetric(timed(func() { s.apply(jobs...); allPlaced() }).Seconds(), "placed-s")
		require.NoError(b, s.stop(syscall.SIGTERM))
		b.ReportMetric(float64(<-peak)/(1<<30), "peak-GiB")
		b.ReportMetric(timed(func() { s.serve(guardedFlags...); allPlaced() }).Seconds(), "restart-s")
		require.NoError(b, s.stop(syscall.SIGTERM))
	}
}

// BenchmarkIdle watches, for a second an iteration, a full server whose 100,000
// waiting tasks have starved. Then it times a command against that server.
func BenchmarkIdle(b *testing.B) {
	const hosts, waiting = 10_000, 100_000
	s := guardedFleet(b, hosts)
	hog := smallJob(0)
	hog.Count, hog.Size = new(hosts), api.Resources{api.CPU: 256 * api.One}
	objects := []api.Object{&api.Pool{Name: api.DefaultPool, StarveAfter: new(api.Duration(time.Second))}, hog}
	for i := range waiting / 10 {
		job := smallJob(i + 1)
		job.Count, job.Size[api.Memory] = new(10), api.Quantity(i+1)*api.Mi
		objects = append(objects, job)
	}
	s.apply(objects...)
	s.requireTasks(hosts, waiting)
	time.Sleep(5 * time.Second) // for the holds to be made, and the store to finish with the burst

	before := s.cpuSeconds()
	for b.Loop() {
		time.Sleep(time.Second)
	}
	b.ReportMetric(100*(s.cpuSeconds()-before)/b.Elapsed().Seconds(), "core-%")

	calls := make([]time.Duration, 21)
	for i := range calls {
		calls[i] = timed(func() { s.berth("get", "pools") })
	}
	b.ReportMetric(percentile(calls, 50), "cli-ms")
}

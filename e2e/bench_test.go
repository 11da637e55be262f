package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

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

// guardedFleet serves 5,000 hosts, with Rego admission and best-fit as WASM.
func guardedFleet(b *testing.B) *site {
	s := newSite(b)
	s.write("policy/admission.rego", admission)
	s.build("best-fit.wasm", "../plugins/best-fit/cmd")
	s.serve("--policy", "policy", "--strategy", "scorer=best-fit.wasm")
	s.apply(fleet(5000, api.Resources{api.CPU: 128 * api.One, api.Memory: 512 * api.Gi})...)
	return s
}

func smallJob(n int) *api.Job {
	return &api.Job{Name: fmt.Sprint("job-", n), Labels: api.Labels{"team": "bench"}, Size: api.Resources{
		api.CPU: api.Quantity(1+n%4) * 250, api.Memory: api.Quantity(1+n%3) * 512 * api.Mi,
	}}
}

// BenchmarkJobBatches sends 1,000 one-task jobs at a time, and waits until they are placed and durable.
func BenchmarkJobBatches(b *testing.B) {
	s, jobs, sent := guardedFleet(b), make([]api.Object, 1000), 0
	for b.Loop() {
		for i := range jobs {
			jobs[i] = smallJob(sent)
			sent++
		}
		require.Equal(b, 1, s.apply(jobs...)[len(jobs)-1].Status.Placed)
	}
	b.ReportMetric(float64(sent)/b.Elapsed().Seconds(), "jobs/s")
}

// BenchmarkLoneJob times one job from its request until it is placed and durable.
func BenchmarkLoneJob(b *testing.B) {
	s := guardedFleet(b)
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		require.Equal(b, 1, s.apply(smallJob(len(times)))[0].Status.Placed)
		times = append(times, time.Since(start))
	}
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "p50-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1000, "p99-ms")
}

package engine

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

const zones = 3

// fleet is hosts whose names begin with their zone.
func fleet(hosts int) (objects []api.Object) {
	for i := range hosts {
		objects = append(objects, &api.Host{
			Name: fmt.Sprintf("%d-%d", i%zones, i), Labels: api.Labels{"zone": fmt.Sprint(i % zones)},
			Capacity: api.Resources{api.CPU: api.Quantity(64+32*(i%4)) * api.One, api.Memory: 512 * api.Gi},
		})
	}
	return objects
}

// p99 is in milliseconds.
func p99(times []time.Duration) float64 {
	slices.Sort(times)
	return times[len(times)*99/100].Seconds() * 1000
}

// benchEngine has a fleet, a disk and a quota.
func benchEngine(b *testing.B, hosts int) *fixture {
	f := start(b, Options{Data: b.TempDir(), Strategies: []api.UseStrategy{{Slot: scorer, Name: "best-fit"}}})
	_, err := f.Apply(b.Context(), fleet(hosts), api.ApplyOptions{})
	require.NoError(b, err)
	f.load(quota(1 << 30))
	return f
}

func smallJob(i int) *api.Job {
	return &api.Job{Name: fmt.Sprint("j", i), Owner: fmt.Sprint("o", i%16), Size: api.Resources{api.CPU: api.Quantity(1+i%4) * 100, api.Memory: 64 * api.Mi}}
}

func BenchmarkBatchesOfJobs(b *testing.B) {
	const batch = 1000
	f, jobs := benchEngine(b, 5000), make([]api.Object, batch)
	for n := 0; b.Loop(); n += batch {
		for i := range jobs {
			jobs[i] = smallJob(n + i)
		}
		results, err := f.Apply(b.Context(), jobs, api.ApplyOptions{Wait: true})
		require.NoError(b, err)
		require.Equal(b, 1, results[batch-1].Status.Placed)
	}
	b.ReportMetric(float64(b.N*batch)/b.Elapsed().Seconds(), "jobs/s")
}

func BenchmarkLoneJob(b *testing.B) {
	f := benchEngine(b, 5000)
	var times []time.Duration
	for i := 0; b.Loop(); i++ {
		began := time.Now()
		require.True(b, f.put(smallJob(i)).OK)
		times = append(times, time.Since(began))
	}
	b.ReportMetric(p99(times), "p99-ms")
}

func BenchmarkRacingClients(b *testing.B) {
	f := benchEngine(b, 5000)
	var next atomic.Int64
	b.SetParallelism(32)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if result := f.put(smallJob(int(next.Add(1)))); !result.OK {
				b.Error(result.Reasons)
			}
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "jobs/s")
}

func BenchmarkTwoMillionTasks(b *testing.B) {
	const count = 2000
	jobs := make([]api.Object, 1000)
	for i := range jobs {
		job := smallJob(i)
		job.Count, jobs[i] = new(count), job
	}
	for b.Loop() {
		f := benchEngine(b, 6100)
		results, err := f.Apply(b.Context(), jobs, api.ApplyOptions{Wait: true})
		require.NoError(b, err)
		require.Equal(b, count, results[len(jobs)-1].Status.Placed)
		require.NoError(b, f.engine.Close())
	}
	b.ReportMetric(float64(b.N*len(jobs)*count)/b.Elapsed().Seconds(), "tasks/s")
}

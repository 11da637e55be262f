package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/loop"
	"github.com/berth-scheduler/berth/host/internal/engine/write"
	"github.com/berth-scheduler/berth/host/internal/plugintest"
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

// swapper has a strategy in each runtime to swap between. It has no disk, whose
// write buffers would hide a leak in the heap.
type swapper struct {
	*fixture
	cycle []string
}

func newSwapper(tb testing.TB, hosts int) swapper {
	dir := tb.TempDir()
	executable, err := os.ReadFile(plugintest.Process(tb, mainOf("spread")))
	require.NoError(tb, err)
	deploy(tb, dir, "spread", executable)
	f := start(tb, Options{PluginDir: dir, KeepEvents: 100})
	require.True(tb, f.put(&api.Strategy{Name: "process", Process: "spread", SHA256: digestOf(executable)}).OK)
	require.True(tb, f.put(&api.Strategy{Name: "module", Module: plugintest.WASM(tb, mainOf("best-fit"))}).OK)
	_, err = f.Apply(tb.Context(), fleet(hosts), api.ApplyOptions{})
	require.NoError(tb, err)
	return swapper{f, []string{"module", "pack", "process", "spread", "best-fit"}}
}

// churn creates and deletes a job until it is stopped, and fails if a task is not placed as its selector asks.
func (s swapper) churn() (stop func()) {
	ctx, cancel := context.WithCancel(s.tb.Context())
	var group errgroup.Group
	group.Go(func() error {
		for i := 0; ctx.Err() == nil; i++ {
			if err := s.placeAndDelete(i % zones); err != nil {
				return err
			}
		}
		return nil
	})
	return func() { cancel(); require.NoError(s.tb, group.Wait()) }
}

func (s swapper) placeAndDelete(zone int) error {
	const tasks = 20
	ctx := s.tb.Context()
	job := &api.Job{Name: "load", Count: new(tasks), Size: api.Resources{api.CPU: api.One}, Selector: api.Selector{"zone": {fmt.Sprint(zone)}}}
	if _, err := s.Apply(ctx, []api.Object{job}, api.ApplyOptions{Wait: true}); err != nil {
		return err
	}
	page, err := s.Tasks(ctx, api.Query{Name: job.Name, State: api.TaskPlaced})
	if err != nil {
		return err
	}
	misplaced := func(task *api.Task) bool { return task.Attempt != 1 || task.Host[0] != byte('0'+zone) }
	if len(page.Items) != tasks || slices.ContainsFunc(page.Items, misplaced) {
		return fmt.Errorf("tasks were lost or misplaced: %d are placed", len(page.Items))
	}
	explanation, err := s.Explain(ctx, job.Ref())
	if err != nil {
		return err
	}
	if slices.ContainsFunc(explanation.Tasks, func(task api.TaskExplanation) bool { return task.Choice.Fallback }) {
		return errors.New("the fallback decided")
	}
	_, err = s.Delete(ctx, []api.Ref{job.Ref()}, api.DeleteOptions{})
	return err
}

func (s swapper) swap(i int) {
	s.use(api.UseStrategy{Slot: scorer, Name: s.cycle[i%len(s.cycle)]})
}

type footprint struct{ heap, descriptors, goroutines int }

func (s swapper) footprint() footprint {
	runtime.GC()
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	descriptors, err := os.ReadDir("/dev/fd")
	require.NoError(s.tb, err)
	return footprint{heap: int(memory.HeapAlloc), descriptors: len(descriptors), goroutines: runtime.NumGoroutine()}
}

func TestSwapsUnderLoadLoseNothingAndLeaveNothing(t *testing.T) {
	s := newSwapper(t, 30)
	swaps := func(count int) footprint {
		stop := s.churn()
		for i := range count {
			s.swap(i)
		}
		stop()
		return s.footprint()
	}
	warm := swaps(20)
	swaps(200)
	// Old versions are freed in the background.
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		after := s.footprint()
		assert.Less(t, after.heap-warm.heap, 8<<20)
		assert.Less(t, after.descriptors-warm.descriptors, 10)
		assert.Less(t, after.goroutines-warm.goroutines, 10)
	}, patience, 10*tick)
}

// BenchmarkSwapUnderLoad is best run with -benchtime 1000x.
func BenchmarkSwapUnderLoad(b *testing.B) {
	s := newSwapper(b, 5000)
	r, err := s.engine.running()
	require.NoError(b, err)
	var pauses []time.Duration
	r.writer = write.New(r.state, write.Driver{Do: r.loop.Do, Now: loop.Now}, write.Observer{SwapPause: func(pause time.Duration) { pauses = append(pauses, pause) }})
	before, stop := s.footprint(), s.churn()
	for i := 0; b.Loop(); i++ {
		s.swap(i)
	}
	stop()
	s.use(api.UseStrategy{Slot: scorer, Name: "pack"})
	after := s.footprint()
	b.ReportMetric(p99(pauses), "p99-pause-ms")
	b.ReportMetric(float64(after.heap-before.heap)/(1<<20), "heap-growth-MiB")
	b.ReportMetric(float64(after.descriptors-before.descriptors), "descriptor-growth")
}

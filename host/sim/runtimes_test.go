package sim_test

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/plugintest"
	"github.com/berth-scheduler/berth/host/manifest"
	"github.com/berth-scheduler/berth/host/sim"
	"github.com/berth-scheduler/berth/sdk"
)

var scorer = api.Slot{Role: sdk.RoleScorer}

func mainOf(name string) string { return "github.com/berth-scheduler/berth/plugins/" + name + "/cmd" }

func asWASM(t *testing.T, name string) sim.Options {
	strategy := &api.Strategy{Name: name, Module: plugintest.WASM(t, mainOf(name))}
	return sim.Options{CacheDir: plugintest.CacheDir(), Strategies: []api.UseStrategy{{Slot: scorer, Strategy: strategy}}}
}

func asProcess(t *testing.T, name string) sim.Options {
	path := plugintest.Process(t, mainOf(name))
	strategy := &api.Strategy{Name: name, Process: filepath.Base(path), SHA256: plugintest.SHA256(t, path)}
	return sim.Options{PluginDir: filepath.Dir(path), Strategies: []api.UseStrategy{{Slot: scorer, Strategy: strategy}}}
}

// workload is a mixed fleet, and then waves of jobs that more than fill it.
func workload(seed uint64) (waves [][]api.Object) {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(choices ...api.Quantity) api.Quantity { return choices[random.IntN(len(choices))] }
	waves = make([][]api.Object, 20)
	for i := range 60 {
		waves[0] = append(waves[0], &api.Host{Name: fmt.Sprint("h", i), Labels: api.Labels{"zone": fmt.Sprint(i % 3)}, Capacity: api.Resources{
			api.CPU: pick(32, 64, 96) * api.One, api.Memory: pick(128, 512) * api.Gi, api.GPU: pick(0, 2, 8) * api.One,
		}})
	}
	for i := range 400 {
		job := &api.Job{
			Name: fmt.Sprint("j", i), Count: new(1 + random.IntN(3)), Priority: random.IntN(3), Preempt: new(false), Gang: random.IntN(8) == 0,
			Size: api.Resources{api.CPU: pick(1, 2, 6, 12) * api.One, api.Memory: pick(2, 16, 48) * api.Gi, api.GPU: pick(0, 0, 250, 470, 810, 1000, 2000)},
		}
		if random.IntN(4) == 0 {
			job.Selector = api.Selector{"zone": {fmt.Sprint(random.IntN(3))}}
		}
		waves[i/20] = append(waves[i/20], job)
	}
	return waves
}

func decisions(tasks []*api.Task) (lines []string) {
	for _, task := range tasks {
		lines = append(lines, fmt.Sprintln(task.Job, task.Index, task.Host, task.Devices, task.Allocation))
	}
	return lines
}

func TestOneWorkloadIsDecidedAlikeEverywhere(t *testing.T) {
	t.Parallel()
	waves := workload(7)
	var entries []manifest.Entry
	for at, wave := range waves {
		for _, object := range wave {
			entries = append(entries, manifest.Entry{Object: object, At: api.Duration(at)})
		}
	}
	want, err := sim.Run(t.Context(), entries, sim.Options{})
	require.NoError(t, err)
	require.Greater(t, min(want.Summary.Placed, want.Summary.Pending), 100)
	assertNothingIsOverfilled(t, entries, want.Tasks)

	for runtime, opts := range map[string]sim.Options{"wasm": asWASM(t, "pack"), "process": asProcess(t, "pack")} {
		got, err := sim.Run(t.Context(), entries, opts)
		require.NoError(t, err)
		assert.Equal(t, decisions(want.Tasks), decisions(got.Tasks), runtime)
		require.Len(t, got.Summary.Strategies, 1)
		assert.NotEmpty(t, got.Summary.Strategies[0].Digest, runtime)
	}

	live, err := host.Open(t.Context(), host.Options{Data: t.TempDir()})
	require.NoError(t, err)
	defer live.Close()
	for _, wave := range waves {
		_, err := live.Apply(t.Context(), wave, api.ApplyOptions{Wait: true})
		require.NoError(t, err)
	}
	tasks, err := live.Tasks(t.Context(), api.Query{Limit: api.MaxPage})
	require.NoError(t, err)
	assert.Equal(t, decisions(want.Tasks), decisions(tasks.Items), "live")
}

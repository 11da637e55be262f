package autoscale

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/plugintest"
	"github.com/berth-scheduler/berth/host/internal/sizing"
	"github.com/berth-scheduler/berth/host/internal/strategy"
	"github.com/berth-scheduler/berth/plugins/eks"
	fixedoverhead "github.com/berth-scheduler/berth/plugins/fixed-overhead"
	"github.com/berth-scheduler/berth/plugins/identity"
	"github.com/berth-scheduler/berth/sdk"
)

const (
	now      = api.Time(946_684_800 * time.Second)
	gigabyte = 1e9 * api.One
)

var everything = [resources]bool{true, true, true}

func defaults() *api.AutoscaleSettings { return (&api.AutoscaleSettings{}).WithDefaults() }

func sizeOf(v Vector) api.Resources {
	return api.Resources{api.CPU: quantity(cpu, v[cpu]), api.Memory: quantity(memory, v[memory]), api.Disk: quantity(disk, v[disk])}
}

func indexes(count int) []int {
	all := make([]int, count)
	for i := range all {
		all[i] = i
	}
	return all
}

// using is a summary of enough samples.
func using(mean Vector) Summary { return Summary{Samples: [resources]int{500, 500, 500}, Mean: mean} }

// loader returns a function that loads a shipped calculator with some settings.
func loader(tb testing.TB, runtime api.Runtime, name string) func(tb testing.TB, config string) sizing.Calculator {
	main := "github.com/berth-scheduler/berth/plugins/" + name + "/cmd"
	builtins := []sdk.Definition{identity.Definition, fixedoverhead.Definition, eks.Definition}
	options := strategy.Options{CacheDir: plugintest.CacheDir(), Builtins: builtins, Deadline: 30 * time.Second}
	source := strategy.Source{Name: name, Runtime: runtime}
	switch runtime {
	case api.RuntimeWASM:
		source.Module = plugintest.WASM(tb, main)
	case api.RuntimeProcess:
		path := plugintest.Process(tb, main)
		options.PluginDir, source.Process = filepath.Split(path)
		source.SHA256 = plugintest.SHA256(tb, path)
	default:
		source.Builtin = name
	}
	strategies, err := strategy.NewLoader(options)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, strategies.Close()) })
	loaded := map[string]sizing.Calculator{}
	return func(t testing.TB, config string) sizing.Calculator {
		if source.Config = []byte(config); loaded[config] == nil {
			s, err := strategies.Load(tb.Context(), source)
			require.NoError(t, err)
			loaded[config] = s.ResourceCalculator()
		}
		return loaded[config]
	}
}

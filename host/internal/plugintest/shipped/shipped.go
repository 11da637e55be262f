// Package shipped loads the shipped strategies for tests, in any runtime.
package shipped

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/plugintest"
	"github.com/berth-scheduler/berth/host/internal/strategy"
	"github.com/berth-scheduler/berth/plugins"
)

// Runtimes lists all three.
func Runtimes() []api.Runtime {
	return []api.Runtime{api.RuntimeBuiltin, api.RuntimeWASM, api.RuntimeProcess}
}

// Open builds a strategy, and returns it with a loader that knows the shipped ones and ends with the test.
func Open(tb testing.TB, name string, runtime api.Runtime, options strategy.Options) (*strategy.Loader, strategy.Source) {
	tb.Helper()
	main := "github.com/berth-scheduler/berth/plugins/" + name + "/cmd"
	options.CacheDir, options.Builtins = plugintest.CacheDir(), plugins.All()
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
	loader, err := strategy.NewLoader(options)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, loader.Close()) })
	return loader, source
}

// Load builds and starts a strategy, which ends with the test.
func Load(tb testing.TB, name string, runtime api.Runtime) *strategy.Strategy {
	tb.Helper()
	loader, source := Open(tb, name, runtime, strategy.Options{Simulated: true})
	loaded, err := loader.Load(tb.Context(), source)
	require.NoError(tb, err)
	tb.Cleanup(func() { assert.NoError(tb, loaded.Close()) })
	return loaded
}

package strategy_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/plugintest"
	"github.com/berth-scheduler/berth/host/internal/strategy"
	"github.com/berth-scheduler/berth/plugins"
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
)

// bestFitCall returns one supervised call of best-fit.
func bestFitCall(tb testing.TB, runtime api.Runtime, hosts int) func() error {
	const pkg = "github.com/berth-scheduler/berth/plugins/best-fit/cmd"
	options := strategy.Options{Builtins: plugins.All(), CacheDir: plugintest.CacheDir(), Deadline: patient}
	source := strategy.Source{Runtime: runtime, Builtin: "best-fit"}
	switch runtime {
	case api.RuntimeWASM:
		source.Module = plugintest.WASM(tb, pkg)
	case api.RuntimeProcess:
		path := plugintest.Process(tb, pkg)
		options.PluginDir, source.Process = filepath.Split(path)
		source.SHA256 = plugintest.SHA256(tb, path)
	}
	loader, err := strategy.NewLoader(options)
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = loader.Close() })
	s, err := loader.Load(tb.Context(), source)
	require.NoError(tb, err)
	scorer, scores := s.Scorer(), make([]sdk.Score, hosts)
	req := sdktest.Scoring{Size: sdktest.Size(2, 8, 0.5), Hosts: sdktest.Fleet(hosts, nil)}.Request(scorer.Reads())
	return func() error { return scorer.Score(req, scores) }
}

func TestScoringAllocatesNothing(t *testing.T) {
	for _, runtime := range []api.Runtime{api.RuntimeBuiltin, api.RuntimeWASM} {
		call := bestFitCall(t, runtime, 10)
		require.NoError(t, call())
		assert.Zero(t, testing.AllocsPerRun(100_000, func() { _ = call() }), runtime)
	}
}

func BenchmarkScore(b *testing.B) {
	for _, runtime := range runtimes {
		for _, hosts := range []int{1, 10, 5000} {
			b.Run(fmt.Sprintf("%s/hosts=%d", runtime, hosts), func(b *testing.B) {
				call := bestFitCall(b, runtime, hosts)
				b.ReportAllocs()
				for b.Loop() {
					if err := call(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

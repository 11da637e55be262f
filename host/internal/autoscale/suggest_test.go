package autoscale

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

// BenchmarkSuggestion searches every count and groups of a stateful job over 1,000 flavors, with eks as WASM.
func BenchmarkSuggestion(b *testing.B) {
	pool := &Pool{Settings: defaults(), Calculator: loader(b, api.RuntimeWASM, "eks")(b, "")}
	for i := range 1000 {
		cores := float64(1 + i%125)
		pool.Flavors = append(pool.Flavors, &api.Flavor{
			Name: fmt.Sprintf("m%d.%dxlarge", i/125, i%125), Labels: api.Labels{"arch": "amd64"}, Slots: 58,
			Size: sizeOf(Vector{cores, cores * float64(1+i/125), 2000}), StorageType: []api.StorageType{api.StorageLocal, api.StorageRemote}[i%2],
		})
	}
	job := &Job{
		Stateful: true, Scales: everything, Current: Layout{12, 3, Vector{16, 64, 500}}, Usage: using(Vector{9, 60, 300}),
		Flavors: map[string]int{pool.Flavors[999].Name: 12},
	}
	for _, kind := range []string{"shared", "whole-host"} {
		b.Run(kind, func(b *testing.B) {
			pool.WholeHost = kind != "shared"
			for b.Loop() {
				require.Empty(b, Suggest(job, pool).NoChange)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N), "ms")
		})
	}
}

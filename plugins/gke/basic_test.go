package gke

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/nodesize"
	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestAllocatable(t *testing.T) {
	const mib = nodesize.MiB
	for _, c := range []struct{ size, want []int64 }{
		{[]int64{2000, 7680 * mib, 0}, []int64{1930, 5839.2 * mib, 0}},
		{[]int64{16000, 65536 * mib, 0}, []int64{15890, 59824.48 * mib, 0}},
		{[]int64{1000, 614 * mib, 0}, []int64{940, 259 * mib, 0}},
		{[]int64{1000, 1024 * mib, 0}, []int64{940, 668 * mib, 0}},
		{[]int64{64000, 262144 * mib, 8000}, []int64{63770, 249878.88 * mib, 8000}},
	} {
		if got := sdktest.Allocatable(t, Definition, "", sdk.Flavor{Size: c.size}); !slices.Equal(got, c.want) {
			t.Errorf("%v: got %v, want %v", c.size, got, c.want)
		}
	}
}

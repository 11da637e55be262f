package eks

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/nodesize"
	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestAllocatable(t *testing.T) {
	large := sdktest.Size(2, 8, 0)
	for _, c := range []struct {
		flavor          sdk.Flavor
		config          string
		millicores, mib int64
	}{
		{sdk.Flavor{Name: "m5.large", Size: large, MaxPods: 29}, "", 1930, 6903},
		{sdk.Flavor{Name: "m5.4xlarge", Size: sdktest.Size(16, 64, 0), MaxPods: 234}, "", 15890, 57691},
		{sdk.Flavor{Name: "m6g.large", Size: large, MaxPods: 29}, "", 1930, 6844},
		{sdk.Flavor{Name: "a1.large", Size: large, MaxPods: 29}, "", 1930, 6844},
		{sdk.Flavor{Name: "g5g.large", Size: large, MaxPods: 29}, "", 1930, 6844},
		{sdk.Flavor{Name: "g4dn.large", Size: large, MaxPods: 29}, "", 1930, 6903},
		{sdk.Flavor{Name: "mine", Labels: map[string]string{"arch": "arm64"}, Size: large, MaxPods: 29}, "", 1930, 6844},
		{sdk.Flavor{Name: "ram8g", Labels: map[string]string{"arch": "amd64"}, Size: large, MaxPods: 29}, "", 1930, 6903},
		{sdk.Flavor{Name: "five", Size: sdktest.Size(5, 8, 0)}, "", 4918, 8192 - 615 - 1465 - 100},
		{sdk.Flavor{Name: "metal", Size: large}, `{"vm_overhead_percent": 0, "max_pods": 10}`, 1930, 8192 - 365 - 100},
	} {
		want := []int64{c.millicores, c.mib * nodesize.MiB, 0}
		if got := sdktest.Allocatable(t, Definition, c.config, c.flavor); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", c.flavor.Name, got, want)
		}
	}
}

func TestBadSettingsAreRefused(t *testing.T) {
	for _, config := range []string{`{"vm_overhead_percent": 100}`, `{"vm_overhead_percent": -1}`, `{"max_pods": 0}`} {
		if _, err := Definition.New([]byte(config)); err == nil {
			t.Errorf("%s is accepted", config)
		}
	}
}

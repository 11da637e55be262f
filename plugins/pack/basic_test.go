package pack

import (
	"testing"

	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestWorkWithoutGPUsKeepsOffThem(t *testing.T) {
	best := sdktest.Best(t, New(), sdktest.Scoring{
		Size: sdktest.Size(4, 16, 0),
		Hosts: []sdktest.Host{
			{Capacity: sdktest.Size(8, 32, 2)},
			{Capacity: sdktest.Size(8, 32, 0)},
		},
	})
	if best != 1 {
		t.Errorf("host %d wins, want host 1", best)
	}
}

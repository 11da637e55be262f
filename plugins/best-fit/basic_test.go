package bestfit

import (
	"testing"

	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestTheFullerHostWins(t *testing.T) {
	best := sdktest.Best(t, New(), sdktest.Scoring{
		Size: sdktest.Size(1, 4, 0),
		Hosts: []sdktest.Host{
			{Capacity: sdktest.Size(8, 32, 0)},
			{Capacity: sdktest.Size(8, 32, 0), Free: sdktest.Size(2, 8, 0)},
		},
	})
	if best != 1 {
		t.Errorf("host %d wins, want host 1", best)
	}
}

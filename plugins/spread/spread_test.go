package spread

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestItGoesByShareAndNotByAmount(t *testing.T) {
	assert.Equal(t, 1, sdktest.Best(t, New(), sdktest.Scoring{Size: sdktest.Size(1, 0, 0), Hosts: []sdktest.Host{
		{Capacity: sdktest.Size(100, 0, 0), Free: sdktest.Size(50, 0, 0)}, {Capacity: sdktest.Size(8, 0, 0)},
	}}))
}

func TestAPartGoesToTheEmptiestDevice(t *testing.T) {
	scores := sdktest.Score(t, New(), sdktest.Scoring{Size: sdktest.Size(0, 0, 0.25), Hosts: []sdktest.Host{
		{Capacity: sdktest.Size(0, 0, 3), Free: sdktest.Size(0, 0, 1.5), Devices: []int64{300, 700, 500}},
	}})
	assert.Equal(t, sdk.OnDevice(1), scores[0].Device)
}

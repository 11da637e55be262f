package nodesize_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/nodesize"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestTheNodePaysTheOverheadOnce(t *testing.T) {
	size := sdktest.Size
	formula := nodesize.Formula(func(*sdk.Flavor) (int64, int64) { return nodesize.Core / 2, 2 * nodesize.GiB })
	const small, wide, deep, tiny, endless = 0, 1, 2, 3, 4
	flavors := []sdk.Flavor{
		{Size: size(2, 8, 0)}, {Size: size(16, 16, 1)}, {Size: size(4, 64, 0)}, {Size: size(1, 1, 0)},
		{Size: []int64{nodesize.Core, sdk.Unlimited, 0}},
	}
	for name, c := range map[string]struct {
		question   sdk.SizeQuestion
		flavor     int
		size, want []int64
	}{
		"a flavor is advertised as listed":      {sdk.AskAdvertisedSizes, small, size(2, 8, 0), size(2, 8, 0)},
		"a whole node":                          {sdk.AskRealSizes, wide, size(16, 16, 1), size(15.5, 14, 1)},
		"a part of a node":                      {sdk.AskRealSizes, wide, size(2, 8, 1), size(2, 8, 1)},
		"a host of no flavor":                   {sdk.AskRealSizes, sdk.NoFlavor, size(99, 99, 0), size(99, 99, 0)},
		"a node that leaves nothing":            {sdk.AskRealSizes, tiny, size(1, 1, 0), size(0.5, 0, 0)},
		"unlimited memory":                      {sdk.AskRealSizes, endless, flavors[endless].Size, []int64{500, sdk.Unlimited, 0}},
		"the lowest may be negative":            {sdk.AskLowestRealSizes, tiny, size(1, 1, 0), size(0.5, -1, 0)},
		"a request that a larger node can take": {sdk.AskLowestRealSizes, sdk.NoFlavor, size(2, 8, 0), size(2, 8, 0)},
		"a request that fills the only node":    {sdk.AskLowestRealSizes, sdk.NoFlavor, size(4, 63, 0), size(3.5, 62, 0)},
		"a need that fits":                      {sdk.AskRequests, deep, size(3.5, 62, 0), size(3.5, 62, 0)},
		"a need beyond the node":                {sdk.AskRequests, deep, size(3, 63, 0), size(3, 65, 0)},
	} {
		req := &sdk.SizeRequest{
			Question: c.question, Resources: sdktest.Resources(), Flavors: flavors, Queries: []sdk.SizeQuery{{Size: c.size, Flavor: c.flavor}},
		}
		assert.Equal(t, c.want, sdktest.Ask(t, wire.ResourceCalculator, formula, req)[0], name)
	}
}

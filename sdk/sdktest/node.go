package sdktest

import (
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/wire"
)

// Allocatable returns what a resource calculator with these settings leaves of a whole host.
func Allocatable(t TB, definition sdk.Definition, config string, flavor sdk.Flavor) []int64 {
	t.Helper()
	calculator, err := definition.New([]byte(config))
	if err != nil {
		t.Fatalf("the settings are refused: %v", err)
		return nil
	}
	return Ask(t, wire.ResourceCalculator, calculator, &sdk.SizeRequest{
		Question: sdk.AskRealSizes, Resources: Resources(), Flavors: []sdk.Flavor{flavor}, Queries: []sdk.SizeQuery{{Size: flavor.Size}},
	})[0]
}

package highestprice

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestTheFloorKeepsTheCheapest(t *testing.T) {
	got := sdktest.Ask(t, wire.ExcessHosts, New(), &sdk.ExcessRequest{Floor: 1, Shared: 3, Candidates: []sdk.EmptyHost{
		{Price: 0.4, Shared: true},
		{Price: 3, Created: 20, Shared: true},
		{Price: 3, Created: 10, Shared: true},
	}})
	if want := []int{2, 1}; !slices.Equal(got, want) {
		t.Errorf("got the order %v, want %v", got, want)
	}
}

package oldestfirst

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestTheOldestGoDownToTheFloor(t *testing.T) {
	got := sdktest.Ask(t, wire.ExcessHosts, New(), &sdk.ExcessRequest{Floor: 1, Shared: 3, Candidates: []sdk.EmptyHost{
		{Created: 20, Shared: true},
		{Created: 30, Shared: true},
		{Created: 10, Shared: true},
	}})
	if want := []int{2, 0}; !slices.Equal(got, want) {
		t.Errorf("got the order %v, want %v", got, want)
	}
}

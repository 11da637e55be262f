package newestfirst

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestLowerPriorityGoesFirstAndThenTheNewest(t *testing.T) {
	got := sdktest.Ask(t, wire.KillOrder, New(), &sdk.KillRequest{Tasks: []sdk.Task{
		{Priority: 5, Started: 30},
		{Priority: 1, Started: 10},
		{Priority: 1, Started: 20},
	}})
	if want := []int{2, 1, 0}; !slices.Equal(got, want) {
		t.Errorf("got the order %v, want %v", got, want)
	}
}

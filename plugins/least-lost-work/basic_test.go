package leastlostwork

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestATaskThatJustSavedGoesFirst(t *testing.T) {
	strategy, err := New(Config{CoresPerGPU: 32})
	if err != nil {
		t.Fatal(err)
	}
	size := sdktest.Size(4, 16, 1)
	got := sdktest.Ask(t, wire.KillOrder, strategy, &sdk.KillRequest{Now: sdktest.Now, Tasks: []sdk.Task{
		{Size: size, Started: sdktest.Now.Add(-sdk.Hour)},
		{Size: size, Started: sdktest.Now.Add(-9 * sdk.Hour), Checkpoint: sdktest.Now.Add(-sdk.Minute)},
	}})
	if want := []int{1, 0}; !slices.Equal(got, want) {
		t.Errorf("got the order %v, want %v", got, want)
	}
}

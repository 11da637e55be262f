package bypriority

import (
	"reflect"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

func TestTheLowestPriorityIsLiftedFirstAndPutBackLast(t *testing.T) {
	got := sdktest.Ask(t, wire.PriorityAgent, New(), &sdk.DisplaceRequest{
		Request:    sdk.Reservation{Priority: 9},
		Candidates: []sdk.Reservation{{Priority: 1}, {Priority: 5}},
	})
	if want := (sdk.Displacement{Lift: [][]int{{0}, {1}}, PutBack: []int{1, 0}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

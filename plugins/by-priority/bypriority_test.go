package bypriority

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/sdk"
)

func TestLevelsAndTies(t *testing.T) {
	got := New().Displace(&sdk.DisplaceRequest{Request: sdk.Reservation{Priority: 5}, Candidates: []sdk.Reservation{
		{Priority: 3, Arrival: 20, Accepted: 1},
		{Priority: -1},
		{Priority: 3, Arrival: 10, Accepted: 3},
		{Priority: 5},
		{Priority: 3, Arrival: 10, Accepted: 2},
	}})
	assert.Equal(t, sdk.Displacement{Lift: [][]int{{1}, {4, 2, 0}}, PutBack: []int{4, 2, 0, 1}}, got)
}

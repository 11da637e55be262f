package bestfit

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestTheSecondHostHasLessRoomLeft(t *testing.T) {
	for name, capacities := range map[string][2][]int64{
		"in cpu":                         {{9000, 0, 0, 0}, {3000, 0, 0, 0}},
		"in memory, once cpu is used up": {{1000, 64000, 0, 0}, {1000, 8000, 0, 0}},
		"in GPUs that it does not need":  {{4000, 0, 1000, 0}, {8000, 0, 0, 0}},
		"in a further resource":          {{4000, 0, 0, 5000}, {4000, 0, 0, 2000}},
		"than a host without limit":      {{sdk.Unlimited, 0, 0, 0}, {1e9, 0, 0, 0}},
	} {
		assert.Equal(t, 1, sdktest.Best(t, New(), sdktest.Scoring{
			Resources: append(sdktest.Resources(), "disk"), Size: []int64{1000, 0, 0, 0},
			Hosts: []sdktest.Host{{Capacity: capacities[0]}, {Capacity: capacities[1]}},
		}), name)
	}
}

func TestManyHugeResourcesStayFinite(t *testing.T) {
	capacity := slices.Repeat([]int64{sdk.Unlimited}, 40)
	capacity[sdk.GPU] = 0
	scores := sdktest.Score(t, New(), sdktest.Scoring{Resources: make([]string, 40), Size: make([]int64, 40), Hosts: []sdktest.Host{{Capacity: capacity}}})
	assert.Equal(t, -math.MaxFloat64, scores[0].Value)
}

package pack

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
)

var size = sdktest.Size

func only(shape []int64) []sdk.Shape { return []sdk.Shape{{Size: shape, Share: 1}} }

func TestTheSecondHostWins(t *testing.T) {
	gpuHost := func(free []int64) sdktest.Host { return sdktest.Host{Capacity: size(64, 256, 4), Free: free} }
	cpuHost := func(free []int64) sdktest.Host { return sdktest.Host{Capacity: size(16, 64, 0), Free: free} }
	unlimited := func(cores int64) sdktest.Host {
		return sdktest.Host{Capacity: []int64{16000, sdk.Unlimited, 0}, Free: []int64{cores, sdk.Unlimited, 0}}
	}
	whole := only(size(8, 32, 1))
	for name, c := range map[string]struct {
		size          []int64
		demand        []sdk.Shape
		loser, winner sdktest.Host
	}{
		"a whole GPU leaves the empty host whole":     {size(8, 32, 1), whole, gpuHost(nil), gpuHost(size(32, 128, 2))},
		"a hungry task goes where cpu is spare":       {size(16, 32, 1), whole, gpuHost(size(16, 128, 2)), gpuHost(nil)},
		"cpu work starves no GPU of cpu":              {size(8, 8, 0), whole, gpuHost(size(8, 128, 1)), gpuHost(nil)},
		"cpu work starves no GPU of memory":           {size(1, 32, 0), whole, gpuHost(size(32, 32, 1)), gpuHost(nil)},
		"nor does it before any GPU task has arrived": {size(8, 8, 0), only(size(8, 8, 0)), gpuHost(size(8, 128, 1)), gpuHost(nil)},
		"GPU tasks that need no cpu cannot starve":    {size(8, 0, 0), only(size(0, 0, 1)), gpuHost(nil), gpuHost(size(8, 0, 1))},
		"cpu work avoids even busy GPUs":              {size(4, 16, 0), whole, gpuHost(size(4, 16, 0)), cpuHost(nil)},
		"cpu and memory run out together":             {size(4, 4, 0), nil, cpuHost(size(5, 40, 0)), cpuHost(size(12, 24, 0))},
		"like tasks fill one host before the next":    {size(4, 4, 0), nil, cpuHost(nil), cpuHost(size(12, 60, 0))},
		"unlimited memory needs no balance":           {size(1, 4, 0), nil, unlimited(9000), unlimited(2000)},
	} {
		assert.Equal(t, 1, sdktest.Best(t, New(), sdktest.Scoring{Size: c.size, Demand: c.demand, Hosts: []sdktest.Host{c.loser, c.winner}}), name)
	}
}

func TestAFurtherResourceIsPackedToo(t *testing.T) {
	capacity := []int64{0, 0, 0, 8000}
	assert.Equal(t, 1, sdktest.Best(t, New(), sdktest.Scoring{
		Resources: append(sdktest.Resources(), "licences"), Size: []int64{0, 0, 0, 1000},
		Hosts: []sdktest.Host{{Capacity: capacity}, {Capacity: capacity, Free: []int64{0, 0, 0, 3000}}},
	}))
}

func TestAPartLeavesRoomThatDemandCanUse(t *testing.T) {
	for wanted, device := range map[float64]int{0.5: 1, 0.3: 0} {
		scores := sdktest.Score(t, New(), sdktest.Scoring{
			Size: size(0, 0, 0.2), Demand: only(size(0, 0, wanted)),
			Hosts: []sdktest.Host{{Capacity: size(0, 0, 2), Free: size(0, 0, 1.2), Devices: []int64{500, 700}}},
		})
		assert.Equal(t, device, scores[0].Device.Index(), "with demand for %v", wanted)
	}
}

func TestOnlyTheRemainderIsWaste(t *testing.T) {
	waste := expectedWaste(only(size(0, 0, 0.3)))
	for _, room := range []int{0, 299, 300, 650, 1000} {
		assert.InDelta(t, room%300, waste[room], 1e-9, "room %d", room)
	}
}

// everyFraction is a mix of all 999 fractions, in which a half is common.
func everyFraction() []sdk.Shape {
	demand := []sdk.Shape{{Size: size(4, 16, 0.5), Share: 0.25}}
	for gpu := range int64(999) {
		demand = append(demand, sdk.Shape{Size: []int64{4000, 1 << 40, gpu + 1}, Share: 0.75 / 999})
	}
	return demand
}

func TestMergingKeepsCommonPartsAndTheMean(t *testing.T) {
	parts, _ := gpuMix(everyFraction())
	assert.LessOrEqual(t, len(parts), maxParts+1)
	var total, mean, half float64
	for _, p := range parts {
		total, mean = total+p.share, mean+p.share*float64(p.size)
		if p.size == 500 {
			half += p.share
		}
	}
	assert.InDelta(t, 1, total, 1e-9)
	assert.InDelta(t, 500, mean, 0.5)
	assert.GreaterOrEqual(t, half, 0.25)
}

func BenchmarkForEpoch(b *testing.B) {
	epoch := &sdk.Epoch{Demand: everyFraction()}
	for b.Loop() {
		new(scorer).ForEpoch(epoch)
	}
}

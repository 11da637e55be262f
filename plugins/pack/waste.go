package pack

import (
	"math"

	"github.com/berth-scheduler/berth/sdk"
)

const (
	// offers is how many more tasks that want a part of a GPU each device may
	// expect to choose from. With more it holds out for perfect fits that never come.
	offers = 32
	// maxParts bounds the sizes of part that are told apart, and so the cost of an epoch.
	maxParts = 32
	// roomMask makes any room a valid index, so that no lookup needs a bounds check.
	roomMask = 1023
)

// wasteTable gives, for the room left on a device, how much of it is expected to stay unused.
type wasteTable [roomMask + 1]float64

// part is a fraction of one device, with its share of all the tasks that want a fraction.
type part struct {
	size  int
	share float64
}

// expect fills the table. All room starts as waste. Then, in each round, a device
// is offered one task from the mix, and takes it if that lowers its expected waste.
func (w *wasteTable) expect(demand []sdk.Shape) {
	for room := range w {
		w[room] = float64(room)
	}
	parts, wholeShare := gpuMix(demand)
	if len(parts) == 0 {
		w[sdk.Unit] = 0
		return
	}
	for range offers {
		var gain wasteTable
		for _, p := range parts {
			for room := p.size; room <= sdk.Unit; room++ {
				gain[room&roomMask] += float64(p.share * positive(w[room&roomMask]-w[(room-p.size)&roomMask]))
			}
		}
		// An untouched device is also offered the tasks that take it whole.
		gain[sdk.Unit] += float64(wholeShare * (w[sdk.Unit] - gain[sdk.Unit]))
		for room := range w {
			w[room] -= gain[room]
		}
	}
}

// gpuMix returns the fractions that tasks want, and the share of GPU tasks that want whole devices.
func gpuMix(demand []sdk.Shape) (parts []part, wholeShare float64) {
	var bySize [sdk.Unit + 1]float64
	for _, shape := range demand {
		bySize[min(shape.Size[sdk.GPU], sdk.Unit)] += shape.Share
	}
	var total float64
	for size := 1; size < sdk.Unit; size++ {
		if share := bySize[size]; share > 0 {
			parts, total = append(parts, part{size, share}), total+share
		}
	}
	for i := range parts {
		parts[i].share /= total
	}
	if len(parts) > maxParts {
		parts = mergeRare(parts)
	}
	return parts, bySize[sdk.Unit] / (total + bySize[sdk.Unit])
}

// mergeRare keeps common sizes exact, since they decide what fits perfectly, and
// replaces each run of rare neighbours by its mean.
func mergeRare(parts []part) (merged []part) {
	const common = 1.0 / maxParts
	var share, weightedSize float64
	for i, p := range parts {
		if p.share >= common {
			merged = append(merged, p)
		} else {
			share, weightedSize = share+p.share, weightedSize+float64(p.share*float64(p.size))
		}
		if share >= common || (share > 0 && i == len(parts)-1) {
			merged = append(merged, part{int(math.Round(weightedSize / share)), share})
			share, weightedSize = 0, 0
		}
	}
	return merged
}

func (w *wasteTable) sum(devices []int64) (waste float64) {
	for _, room := range devices {
		waste += w[room&roomMask]
	}
	return waste
}

// bestDevice returns the devices' waste now, and the least that it grows by taking a
// part, with the device where it does. The fuller device wins a tie.
func (w *wasteTable) bestDevice(devices []int64, size int64) (waste, growth float64, device sdk.DeviceChoice) {
	var chosenRoom int64
	growth = sdk.Unit
	for i, room := range devices {
		now := w[room&roomMask]
		waste += now
		if room < size {
			continue
		}
		if grows := w[(room-size)&roomMask] - now; grows < growth || (grows == growth && room < chosenRoom) {
			growth, chosenRoom, device = grows, room, sdk.OnDevice(i)
		}
	}
	return waste, growth, device
}

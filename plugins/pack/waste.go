package pack

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/sdk"
)

const (
	// offers is how many more tasks that want a part of a GPU each device may
	// expect to choose from. With more it holds out for perfect fits that never come.
	offers = 32
	// maxParts bounds the sizes of part that are told apart, and so the cost of an epoch.
	maxParts = 32
)

// part is a fraction of one device, with its share of all the tasks that want a fraction.
type part struct {
	size  int
	share float64
}

// expectedWaste gives, for each room left on a device, how much of it is expected to
// stay unused. All room starts as waste. Then, in each round, a device is offered
// one task from the mix, and takes it if that lowers its expected waste.
func expectedWaste(demand []sdk.Shape) []float64 {
	// Below a room of zero lies a margin of great waste, so that a part which does not fit gains nothing.
	margin := slices.Repeat([]float64{2 * sdk.Unit}, 2*sdk.Unit+1)
	waste, gain := margin[sdk.Unit:], make([]float64, sdk.Unit+1)
	for room := range waste {
		waste[room] = float64(room)
	}
	parts, wholeShare := gpuMix(demand)
	if len(parts) == 0 {
		waste[sdk.Unit] = 0
		return waste
	}
	parts = append(parts, slices.Repeat([]part{{size: sdk.Unit}}, 3)...) // to fill the last four
	for range offers {
		for p := parts; len(p) >= 4; p = p[4:] {
			offer(gain, margin, [4]part(p))
		}
		// An untouched device is also offered the tasks that take it whole.
		gain[sdk.Unit] += float64(wholeShare * (waste[sdk.Unit] - gain[sdk.Unit]))
		for room := range waste {
			waste[room], gain[room] = waste[room]-gain[room], 0
		}
	}
	return waste
}

// offer adds what each room gains by four parts: four at a time, to save jumps.
func offer(gain, margin []float64, p [4]part) {
	least := min(p[0].size, p[1].size, p[2].size, p[3].size)
	gain = gain[least:]
	left := func(size int) []float64 { return margin[sdk.Unit+least-size:][:len(gain)] }
	a, b, c, d := left(p[0].size), left(p[1].size), left(p[2].size), left(p[3].size)
	for room, now := range left(0) {
		gain[room] += float64(p[0].share*positive(now-a[room])) + float64(p[1].share*positive(now-b[room])) +
			float64(p[2].share*positive(now-c[room])) + float64(p[3].share*positive(now-d[room]))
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

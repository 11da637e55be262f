package autoscale

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/host/api"
)

// plainNeed is the table of needs, for n tasks in g groups of which one task or group fails.
func plainNeed(job *Job, n, g float64) (need Vector, possible bool) {
	bigN, bigG := float64(job.Current.Count), float64(job.Current.Groups)
	if g == 1 {
		n--
	} else {
		n, g = n-n/g, g-1
	}
	t, ratio := Vector{job.Usage.Mean[cpu] / 0.2, job.Usage.Mean[memory] / 0.7, job.Usage.Mean[disk] / 0.6}, math.Ceil(bigN/bigG)/(n/g)
	if job.Stateful {
		return Vector{t[cpu] * (0.1 + 0.9*ratio) * bigG / g, t[memory] * ratio, t[disk] * ratio}, n > 0
	}
	return Vector{t[cpu] * bigN / n, t[memory], t[disk]}, n > 0
}

// plainOffers lists every offer for a count and groups, with a fixed overhead and no shortcut.
func plainOffers(job *Job, pool *Pool, overhead Vector, n, g int) (offers []Offer) {
	need, possible := plainNeed(job, float64(n), float64(g))
	request := Vector{need[cpu] + overhead[cpu], need[memory] + overhead[memory], need[disk] + overhead[disk]}
	request = request.atLeast(job.Min.Size).atMost(job.Max.Size).atLeast(Vector{0, 4, 10})
	for _, flavor := range pool.Flavors {
		size := VectorOf(flavor.Size)
		switch {
		case !possible || n%g != 0 || !pool.WholeHost && !request.within(size):
			continue
		case !pool.WholeHost:
			size = request
		case flavor.StorageType == api.StorageRemote:
			size[disk] = min(size[disk], request[disk])
		}
		offer := Offer{Layout: Layout{n, g, size}, Cost: float64(n) * size.dot(Vector{0.12, 0.012, 0.0004})}
		for r := range size {
			offer.Real[r] = size[r] - overhead[r]
			offer.Fulfilment += min(1, offer.Real[r]/need[r]) / 3
		}
		if job.Allows(offer.Layout) && slices.Min(offer.Real[:]) > tolerance {
			offers = append(offers, offer)
		}
	}
	return offers
}

func plainBest(job *Job, pool *Pool, overhead Vector) *Offer {
	var offers []Offer
	for g := job.Min.Groups; g <= job.Max.Groups; g++ {
		for n := job.Min.Count; n <= job.Max.Count; n++ {
			offers = append(offers, plainOffers(job, pool, overhead, n, g)...)
		}
	}
	for _, loss := range []func(Offer) float64{func(o Offer) float64 { return -o.Fulfilment }, func(o Offer) float64 { return o.Cost }} {
		least := math.Inf(1)
		for _, offer := range offers {
			least = min(least, loss(offer))
		}
		offers = slices.DeleteFunc(offers, func(o Offer) bool { return loss(o) > least+tolerance })
	}
	if len(offers) == 0 {
		return nil
	}
	return &offers[0]
}

func TestTheSearchMatchesAPlainOne(t *testing.T) {
	load := loader(t, api.RuntimeBuiltin, "fixed-overhead")
	rapid.Check(t, func(rt *rapid.T) {
		number := func(least, most int) int { return rapid.IntRange(least, most).Draw(rt, "number") }
		size := func(least, most int) Vector {
			return Vector{float64(number(least, most)) / 4, float64(number(least, most)), float64(5 * number(least, most))}
		}
		overhead := size(0, 3)
		config, err := json.Marshal(map[string]api.Resources{"shared": sizeOf(overhead)})
		require.NoError(rt, err)
		pool := &Pool{Settings: defaults(), WholeHost: number(0, 1) == 1, Calculator: load(t, string(config))}
		for i := range number(1, 6) {
			storage := []api.StorageType{api.StorageLocal, api.StorageRemote}[number(0, 1)]
			pool.Flavors = append(pool.Flavors, &api.Flavor{Name: fmt.Sprint(i), Size: sizeOf(size(3, 60)), StorageType: storage})
		}
		job := &Job{
			Stateful: number(0, 1) == 1, Scales: everything, Usage: using(size(1, 8)), Current: Layout{number(4, 9), number(1, 4), size(4, 20)},
			Min: Layout{number(1, 4), number(1, 2), size(0, 5)}, Max: Layout{number(5, 24), number(2, 8), size(5, 80)},
		}
		want, got := plainBest(job, pool, overhead), Decide(job, pool)
		if want == nil {
			require.Equal(rt, api.NoChangeNothingFeasible, got.NoChange)
			return
		}
		require.NotNil(rt, got.Best, got.Reason)
		require.Equal(rt, [2]int{want.Count, want.Groups}, [2]int{got.Best.Count, got.Best.Groups})
		require.InDeltaSlice(rt, want.Size[:], got.Best.Size[:], 1e-8)
		require.InDelta(rt, want.Fulfilment, got.Best.Fulfilment, 1e-8)
		require.True(rt, job.Allows(job.LayoutOf(job.Allotment(got.Best))), "rounding keeps to the limits")
	})
}

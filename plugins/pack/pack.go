// Package pack is the default scorer. It keeps GPUs usable: a task goes where the
// GPU room that is expected to stay unused grows least. Without GPUs it fills
// hosts so that cpu and memory run out together.
//
// Every product here is wrapped in float64(), which keeps arm64 from fusing it
// with a sum. WASM never does, and both must give the same bits. What runs for each
// host avoids branches, since in Go's WASM a jump costs as much as dozens of sums.
package pack

import (
	"math"

	"github.com/berth-scheduler/berth/sdk"
)

// Definition is the strategy.
var Definition = sdk.DefineScorer("pack", "1.0.0", sdk.NoConfig(New))

// New returns the scorer, an sdk.DemandScorer that has seen no demand yet.
func New() sdk.Scorer { return new(scorer).ForEpoch(&sdk.Epoch{}) }

// Scores are in thousandths of a GPU. Each of these weights only breaks the ties
// that the ones before it leave.
const (
	// perFreeGPU makes the fuller host win, which keeps others whole for large tasks.
	perFreeGPU = 1e-3
	// forHavingGPUs sends work without GPUs to hosts without any before hosts whose
	// GPUs are all busy, where it would be in the way once they are free again.
	forHavingGPUs = 5e-4
	// perMisfit weighs the misfit of cpu and memory, which lies between -1 and 2.
	perMisfit = 1e-4
)

type scorer struct {
	waste wasteTable
	diet  diet
}

func (*scorer) ForEpoch(epoch *sdk.Epoch) sdk.Scorer {
	s := &scorer{diet: dietOf(epoch.Demand)}
	s.waste.fill(expectedWaste(epoch.Demand))
	return s
}

func (s *scorer) Score(req *sdk.ScoreRequest, scores []sdk.Score) {
	if req.Size[sdk.GPU] == 0 {
		scoreWithoutGPUs(req, scores)
	}
	switch {
	case len(req.Hosts.Devices) == 0:
	case s.diet.known:
		s.scoreGPUs(req, scores, 0, s.diet)
	default:
		for i := range scores {
			s.scoreGPUs(req, scores[:i+1], i, hostDiet(req.Hosts.At(i)))
		}
	}
}

// scoreGPUs adds the growth of expected waste to the scores from the place first on.
func (s *scorer) scoreGPUs(req *sdk.ScoreRequest, scores []sdk.Score, first int, diet diet) {
	cpu, memory, gpu := req.Size[sdk.CPU], req.Size[sdk.Memory], req.Size[sdk.GPU]
	// Whole devices take their own expected waste with them, on any host.
	part, wholeGrowth := gpu%sdk.Unit, -s.waste[sdk.Unit]*(gpu/sdk.Unit)
	for i := first; i < len(scores); i++ {
		host := req.Hosts.At(i)
		waste, best := s.waste.survey(host.Devices(), part)
		freeCPU, freeMemory, freeGPU := host.Free(sdk.CPU), host.Free(sdk.Memory), float64(host.Free(sdk.GPU))
		usable, growth := freeGPU-thousandths(waste), thousandths(best.growth()+wholeGrowth)
		before := starved(usable, diet.fedByCPU(freeCPU), diet.fedByMemory(freeMemory))
		after := starved(usable-float64(gpu)-growth, diet.fedByCPU(freeCPU-cpu), diet.fedByMemory(freeMemory-memory))
		scores[i].Value -= growth + (after - before) + float64(perFreeGPU*freeGPU)
		scores[i].Device = best.device() * sdk.DeviceChoice(min(part, 1))
	}
}

// positive is max(0, x).
func positive(x float64) float64 { return float64((x + math.Abs(x)) * 0.5) }

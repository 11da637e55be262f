// Package pack is the default scorer. It keeps GPUs usable: a task goes where the
// GPU room that is expected to stay unused grows least. Without GPUs it fills
// hosts so that cpu and memory run out together.
//
// Every product here is wrapped in float64(), which keeps arm64 from fusing it
// with a sum. WASM never does, and both must give the same bits.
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
	s.waste.expect(epoch.Demand)
	return s
}

func (s *scorer) Score(req *sdk.ScoreRequest, scores []sdk.Score) {
	cpu, memory, gpu := req.Size[sdk.CPU], req.Size[sdk.Memory], req.Size[sdk.GPU]
	if gpu == 0 {
		scoreWithoutGPUs(req, scores)
	}
	// Whole devices take their own expected waste with them, on any host.
	wholeGrowth := -float64(s.waste[sdk.Unit] * float64(gpu/sdk.Unit))
	for i := range scores {
		host := req.Hosts.At(i)
		freeGPU := float64(host.Free(sdk.GPU))
		if freeGPU == 0 {
			continue
		}
		var waste, growth float64
		if gpu > 0 && gpu < sdk.Unit {
			waste, growth, scores[i].Device = s.waste.bestDevice(host.Devices(), gpu)
		} else {
			waste, growth = s.waste.sum(host.Devices()), wholeGrowth
		}
		diet := s.diet
		if !diet.known {
			diet = hostDiet(host)
		}
		usable, freeCPU, freeMemory := freeGPU-waste, host.Free(sdk.CPU), host.Free(sdk.Memory)
		starvedBefore := diet.starved(usable, freeCPU, freeMemory)
		starvedAfter := diet.starved(usable-float64(gpu)-growth, freeCPU-cpu, freeMemory-memory)
		scores[i].Value -= growth + (starvedAfter - starvedBefore) + float64(perFreeGPU*freeGPU)
	}
}

// positive is max(0, x) without the branch or call that costs so much as WASM.
func positive(x float64) float64 { return float64((x + math.Abs(x)) * 0.5) }

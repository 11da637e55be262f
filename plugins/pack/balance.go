package pack

import (
	"math"

	"github.com/berth-scheduler/berth/sdk"
)

// fullness weighs the share of a host that is left against the growth of its imbalance.
const fullness = 0.1

// scoreWithoutGPUs scores by misfit: how much further apart the shares left of cpu
// and memory move, plus a little for the share left of what the task asks for.
func scoreWithoutGPUs(req *sdk.ScoreRequest, scores []sdk.Score) {
	size := req.Size
	for i := range scores {
		host := req.Hosts.At(i)
		cpuBefore, cpuAfter, cpuLimited := shares(host, sdk.CPU, size[sdk.CPU])
		memoryBefore, memoryAfter, memoryLimited := shares(host, sdk.Memory, size[sdk.Memory])
		misfit := float64(fullness * (cpuAfter + memoryAfter))
		if cpuLimited && memoryLimited {
			misfit += math.Abs(cpuAfter-memoryAfter) - math.Abs(cpuBefore-memoryBefore)
		}
		scores[i].Value = -float64(perMisfit * misfit)
		if host.Capacity(sdk.GPU) > 0 {
			scores[i].Value -= forHavingGPUs
		}
	}
	others := size[sdk.GPU+1:]
	for place, want := range others {
		if want == 0 {
			continue
		}
		weight := perMisfit * fullness / float64(len(others))
		for i := range scores {
			_, after, _ := shares(req.Hosts.At(i), sdk.GPU+1+place, want)
			scores[i].Value -= float64(weight * after)
		}
	}
}

// shares returns the share of a resource that is free before and after a task
// takes want. What a host lacks, or has without limit, it can never run out of.
func shares(host sdk.Host, resource int, want int64) (before, after float64, limited bool) {
	capacity, free := host.Capacity(resource), host.Free(resource)
	if capacity == 0 || capacity == sdk.Unlimited {
		return 1, 1, false
	}
	return float64(free) / float64(capacity), float64(free-want) / float64(capacity), true
}

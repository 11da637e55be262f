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
	cpu, memory := req.Size[sdk.CPU], req.Size[sdk.Memory]
	for i := range scores {
		host := req.Hosts.At(i)
		cpuCapacity, memoryCapacity := host.Capacity(sdk.CPU), host.Capacity(sdk.Memory)
		cpuBefore, cpuAfter := shares(host.Free(sdk.CPU), cpu, cpuCapacity)
		memoryBefore, memoryAfter := shares(host.Free(sdk.Memory), memory, memoryCapacity)
		apart := math.Abs(cpuAfter-memoryAfter) - math.Abs(cpuBefore-memoryBefore)
		misfit := float64(fullness*(cpuAfter+memoryAfter)) + float64(apart*float64(limited(cpuCapacity)*limited(memoryCapacity)))
		scores[i].Value = -float64(perMisfit*misfit) - float64(forHavingGPUs*float64(min(host.Capacity(sdk.GPU), 1)))
	}
	for resource := sdk.GPU + 1; resource < len(req.Size); resource++ {
		want, weight := req.Size[resource], perMisfit*fullness/float64(len(req.Size)-sdk.GPU-1)
		for i := 0; i < len(scores) && want > 0; i++ {
			host := req.Hosts.At(i)
			_, after := shares(host.Free(resource), want, host.Capacity(resource))
			scores[i].Value -= float64(weight * after)
		}
	}
}

// shares returns the share of a capacity that is free before and after a task takes want.
func shares(free, want, capacity int64) (before, after float64) {
	whole := float64(max(capacity, 1))
	return float64(free) / whole, float64(free-want) / whole
}

// limited is 1 for a capacity that can run out, and 0 for none or an unlimited one.
func limited(capacity int64) int64 { return min(capacity, sdk.Unlimited-capacity, 1) }

package pack

import "github.com/berth-scheduler/berth/sdk"

// plenty is how much GPU one unit feeds of a resource that GPU tasks do not need.
const plenty = 1e30

// diet is how much GPU one unit of cpu, and one of memory, can keep busy.
type diet struct {
	perCPU, perMemory float64
	known             bool
}

// dietOf goes by what GPU tasks have asked for. It is unknown until one arrives.
func dietOf(demand []sdk.Shape) diet {
	var cpu, memory, gpu float64
	for _, shape := range demand {
		if shape.Size[sdk.GPU] > 0 {
			cpu += float64(shape.Share * float64(shape.Size[sdk.CPU]))
			memory += float64(shape.Share * float64(shape.Size[sdk.Memory]))
			gpu += float64(shape.Share * float64(shape.Size[sdk.GPU]))
		}
	}
	return diet{feeds(gpu, cpu), feeds(gpu, memory), gpu > 0}
}

// hostDiet takes it that a host was built in the proportions that its GPUs need.
func hostDiet(host sdk.Host) diet {
	gpu := float64(host.Capacity(sdk.GPU))
	return diet{feeds(gpu, float64(host.Capacity(sdk.CPU))), feeds(gpu, float64(host.Capacity(sdk.Memory))), true}
}

func feeds(gpu, amount float64) float64 {
	if amount < gpu/plenty || amount == 0 {
		return plenty
	}
	return gpu / amount
}

// One unit is added to what is free so that none at all, times plenty, is enough.
func (d diet) fedByCPU(free int64) float64    { return float64(d.perCPU * (float64(free) + 1)) }
func (d diet) fedByMemory(free int64) float64 { return float64(d.perMemory * (float64(free) + 1)) }

// starved is how much of the usable GPU room is expected to go unused for want of
// cpu or memory. It grows with the square of the larger shortfall, because lean
// tasks can make up for a small one.
func starved(usable, fedByCPU, fedByMemory float64) float64 {
	short := positive(usable - fedByCPU)
	short += positive(usable - fedByMemory - short)
	return short * short / (usable + 1)
}

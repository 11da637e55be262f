package pack

import "github.com/berth-scheduler/berth/sdk"

const (
	// lean is the share of the average cpu and memory on which a GPU still counts
	// as fed, since tasks below the average will come too.
	lean = 0.85
	// plenty is how much GPU one unit feeds of a resource that GPU tasks do not need.
	plenty = 1e30
)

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
	return gpu / (lean * amount)
}

// starved is how much of the usable GPU room the free cpu or memory could not
// feed. One unit is added to each so that none at all, times plenty, is enough.
func (d diet) starved(usable float64, cpu, memory int64) float64 {
	fed := float64(d.perCPU * (float64(cpu) + 1))
	if other := float64(d.perMemory * (float64(memory) + 1)); other < fed {
		fed = other
	}
	return positive(usable - fed)
}

package catalog

import (
	"github.com/berth-scheduler/berth/host/internal/strategy"
	"github.com/berth-scheduler/berth/sdk"
)

// Each of these asks a slot's live strategy, and shows the answer to the slot's shadow.

func (f filling) killOrder() strategy.Asker[sdk.KillRequest, []int] {
	return f.live.KillOrder().Shadowed(f.comparer())
}

func (f filling) priorityAgent() strategy.Asker[sdk.DisplaceRequest, sdk.Displacement] {
	return f.live.PriorityAgent().Shadowed(f.comparer())
}

func (f filling) excessHosts() strategy.Asker[sdk.ExcessRequest, []int] {
	return f.live.ExcessHosts().Shadowed(f.comparer())
}

func (f filling) calculator() strategy.Asker[sdk.SizeRequest, [][]int64] {
	return f.live.ResourceCalculator().Shadowed(f.comparer())
}

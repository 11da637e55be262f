// Package leastlostwork is a kill order that first takes the tasks with the least
// work to do again: what they hold, times how long since they last saved.
package leastlostwork

import (
	"cmp"
	"fmt"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/config"
)

// Definition is the strategy.
var Definition = sdk.DefineKillOrder("least-lost-work", "1.0.0", config.Typed(Config{CoresPerGPU: 32}, New))

// Config is the strategy's settings.
type Config struct {
	// CoresPerGPU is how many cores' time is worth one GPU's.
	CoresPerGPU float64 `json:"cores_per_gpu"`
}

// New returns the kill order.
func New(settings Config) (sdk.KillOrder, error) {
	if settings.CoresPerGPU < 0 || settings.CoresPerGPU > 1e6 {
		return nil, fmt.Errorf("cores_per_gpu must be from 0 to 1000000, not %v", settings.CoresPerGPU)
	}
	return order(settings), nil
}

type order Config

func (o order) Order(req *sdk.KillRequest) []int {
	return sdk.SortedPlaces(req.Tasks, func(a, b *sdk.Task) int {
		// A coordinator takes its job's work on other hosts with it, so it goes last.
		if a.Coordinator != b.Coordinator {
			if a.Coordinator {
				return 1
			}
			return -1
		}
		return cmp.Or(
			cmp.Compare(o.lostWork(a, req.Now), o.lostWork(b, req.Now)),
			cmp.Compare(a.Priority, b.Priority),
			cmp.Compare(b.ID, a.ID),
		)
	})
}

// lostWork is in thousandths of a core-second. A task counts as at least one
// thousandth of a core, so that time still orders those with no cpu and no GPU.
func (o order) lostWork(task *sdk.Task, now sdk.Time) float64 {
	unsaved := max(0, now.Sub(max(task.Started, task.Checkpoint)))
	cores := float64(task.Size[sdk.CPU]) + float64(o.CoresPerGPU*float64(task.Size[sdk.GPU]))
	return max(1, cores) * unsaved.Seconds()
}

// Package newestfirst is the built-in kill order.
package newestfirst

import (
	"cmp"

	"github.com/berth-scheduler/berth/sdk"
)

// Definition is the strategy.
var Definition = sdk.DefineKillOrder("newest-first", "1.0.0", sdk.NoConfig(New))

// New returns the kill order: workers before coordinators, best-effort before
// guaranteed, lower priority first, then the newest. Tasks that started
// together go by job name and index, the highest first.
func New() sdk.KillOrder { return order{} }

type order struct{}

func (order) Order(req *sdk.KillRequest) []int {
	return sdk.SortedPlaces(req.Tasks, func(a, b *sdk.Task) int {
		return cmp.Or(
			cmp.Compare(protection(a), protection(b)),
			cmp.Compare(a.Priority, b.Priority),
			cmp.Compare(b.Started, a.Started),
			cmp.Compare(b.Job, a.Job),
			cmp.Compare(b.Index, a.Index),
			cmp.Compare(b.ID, a.ID),
		)
	})
}

// protection is higher for a task that goes later, whatever its priority.
func protection(task *sdk.Task) (level int) {
	if task.Coordinator {
		level += 2
	}
	if task.Class != sdk.BestEffort {
		level++
	}
	return level
}

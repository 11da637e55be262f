// Package bypriority is the built-in priority agent.
package bypriority

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/sdk"
)

// Definition is the strategy.
var Definition = sdk.DefinePriorityAgent("by-priority", "1.0.0", sdk.NoConfig(New))

// New returns the agent. It lifts one priority at a time, lowest first, and puts
// back by highest priority, then earliest arrival, then earliest acceptance.
func New() sdk.PriorityAgent { return agent{} }

type agent struct{}

func (agent) Displace(req *sdk.DisplaceRequest) sdk.Displacement {
	priority := func(place int) int64 { return req.Candidates[place].Priority }
	putBack := sdk.SortedPlaces(req.Candidates, func(a, b *sdk.Reservation) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Arrival, b.Arrival), cmp.Compare(a.Accepted, b.Accepted))
	})
	putBack = slices.DeleteFunc(putBack, func(place int) bool { return priority(place) >= req.Request.Priority })

	var lift [][]int
	for i, place := range putBack {
		if i == 0 || priority(place) != priority(putBack[i-1]) {
			lift = append(lift, nil)
		}
		lift[len(lift)-1] = append(lift[len(lift)-1], place)
	}
	slices.Reverse(lift)
	return sdk.Displacement{Lift: lift, PutBack: putBack}
}

package reservation

import (
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/reservation/timeline"
)

// Covered returns a test of whether a capacity could do without a part, and still hold all that is booked from now on.
func (p *Plan) Covered(now api.Time) func(capacity api.Totals, part api.Resources) bool {
	work, peaks := timeline.NewBudget(attemptWork), map[string]timeline.Amount{}
	for _, resource := range p.booked.resources() {
		for _, point := range p.booked[resource].Sample(now, timeline.EndOfTime, 0, 0, work) {
			peaks[resource] = timeline.Max(peaks[resource], point.Level)
		}
	}
	return func(capacity api.Totals, part api.Resources) bool {
		for resource, peak := range peaks {
			if part[resource] > 0 && timeline.OfTotal(capacity[resource].Add(part[resource], -1)).Less(peak) {
				return false
			}
		}
		return !work.Exhausted()
	}
}

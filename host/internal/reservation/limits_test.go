package reservation

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

type hostileCase struct {
	name string
	spec *api.Reservation
	// want matches the outcome in a pool with nothing booked.
	want string
}

func hostile() []hostileCase {
	const billion = 1_000_000_000
	century, crumb := epoch.Add(api.MaxDuration), api.Resources{api.CPU: api.Milli}
	device := api.Resources{api.CPU: 8 * api.One, api.GPU: api.One}
	long := func(mode api.Mode, stages ...api.Stage) *api.Reservation {
		spec := newSpec("hostile", 0, epoch, century, stages...)
		spec.Mode = mode
		return spec
	}
	repeating := func(period api.Duration, count int) *api.Reservation {
		spec := newSpec("hostile", 0, epoch, epoch.Add(period), newStage(count, 1, crumb, second))
		spec.Period = period
		return spec
	}
	var many []api.Stage
	for i := range api.MaxStages {
		many = append(many, newStage(billion, 1, crumb, api.Duration(i+1)*second))
	}
	urgent := long(api.ModeAll, newStage(billion, 1, device, 365*day))
	urgent.Priority = billion
	return []hostileCase{
		{"one second in a century", long(api.ModeAll, newStage(1, 1, device, second)), "ok"},
		{"a century long", long(api.ModeAll, newStage(1, 1, crumb, api.MaxDuration)), "ok"},
		{"a billion seconds", long(api.ModeAll, newStage(billion, 1, device, second)), "ok"},
		{"a billion in waves", long(api.ModeOrderedNoGap, newStage(billion, 1, device, 1000*second)), "ok"},
		{"a billion years", urgent, "no_room"},
		{"a hundred stages", long(api.ModeAll, many...), "ok|too_complex"},
		{"a hundred stages in order", long(api.ModeOrdered, many...), "ok"},
		{"an overflowing product", long(api.ModeAny, newStage(billion, billion, api.Resources{api.Memory: 8 * api.Pi}, second)), "invalid"},
		{"overflowing durations", long(api.ModeOrdered, newStage(1, 1, crumb, api.MaxDuration), newStage(1, 1, crumb, api.MaxDuration),
			newStage(1, 1, crumb, api.MaxDuration), newStage(1, 1, crumb, api.MaxDuration)), "invalid"},
		{"a period of a second", repeating(second, 1), "ok"},
		{"a period of a day", repeating(day, billion), "ok"},
	}
}

func TestHostileDefinitionsInAnEmptyPool(t *testing.T) {
	for _, planner := range []api.Planner{api.PlannerSpread, api.PlannerGreedy} {
		for _, direction := range []api.Direction{api.DirectionEarly, api.DirectionLate} {
			p := newPlan(api.ReservationSettings{Planner: planner, Direction: direction},
				api.Resources{api.CPU: 4096 * api.One, api.Memory: api.Unlimited, api.GPU: 512 * api.One})
			for _, h := range hostile() {
				_, _, err := p.Put(h.spec, epoch, builtin, true)
				assert.Regexp(t, "^("+h.want+")$", outcome(err), "%s, %s, %s: %v", h.name, planner, direction, err)
			}
		}
	}
}

func TestWorkIsBounded(t *testing.T) {
	p := newPlan(api.ReservationSettings{}, memory(100))
	blinking := newSpec("blinking", 0, epoch, tick(2), newStage(1, 1, memory(1), second))
	blinking.Period = 2 * second
	book(t, p, blinking)
	before := snapshot(t, p)

	_, _, err := p.Put(newSpec("long", 1, epoch, epoch.Add(api.MaxDuration), newStage(1, 1, memory(1), hour)), epoch, builtin, false)
	require.ErrorIs(t, err, api.ErrTooLarge)
	assert.ErrorContains(t, err, "narrow its window")
	assert.Equal(t, before, snapshot(t, p))

	// What repeats is not unrolled all the way to a distant booking.
	far := epoch.Add(api.MaxDuration / 2)
	book(t, p, newSpec("far", 0, far, far.Add(hour), newStage(90, 90, memory(1), hour)))
	other := newSpec("other", 0, epoch, tick(10), newStage(10, 10, memory(1), second))
	other.Period = 10 * second
	assert.Equal(t, holds{{1, 2, 10}}, heldBy(book(t, p, other).Put[0]))
}

func TestAnAllocationHasALimitOfPieces(t *testing.T) {
	p := newPlan(api.ReservationSettings{}, memory(1))
	blinking := newSpec("blinking", 0, epoch, tick(2), newStage(1, 1, memory(1), second))
	blinking.Period = 2 * second
	book(t, p, blinking)
	put := func(count int) error {
		_, _, err := p.Put(newSpec("comb", 0, epoch, tick(2*count), newStage(count, 1, memory(1), second)), epoch, builtin, true)
		return err
	}
	require.NoError(t, put(MaxIntervals/2))
	assert.ErrorContains(t, put(MaxIntervals/2+1), fmt.Sprint("more than ", MaxIntervals, " pieces"))
}

func TestUnlimitedCapacityHasNoQuota(t *testing.T) {
	p := newPlan(api.ReservationSettings{PeakPct: new(1.0), AvgPct: new(1.0)}, api.Resources{api.Memory: api.Unlimited})
	huge := newStage(1000, 1000, api.Resources{api.Memory: 8 * api.Pi}, hour)
	for _, name := range []string{"a", "b"} {
		spec := newSpec(name, 0, epoch, epoch.Add(4*hour), huge, huge)
		spec.Mode = api.ModeOrdered
		b := book(t, p, spec).Put[0]
		assert.Equal(t, api.Totals{api.Memory: api.Total{}.Add(8*api.Pi, 1000)}, b.Most(epoch, api.Forever))
		assert.Equal(t, epoch.Add(2*hour), b.over())
	}
}

package reservation

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

const month = 30 * day

// calendar is a pool with 10,000 reservations over 30 days, which fill most of it.
type calendar struct {
	*Plan
	random *rand.Rand
}

var gpuTask = api.Resources{api.CPU: 8 * api.One, api.Memory: 64 * api.Gi, api.GPU: api.One}

func newCalendar(tb testing.TB, settings api.ReservationSettings) calendar {
	const gpus = 512
	capacity := api.Resources{api.CPU: 10 * gpus * api.One, api.Memory: 80 * gpus * api.Gi, api.GPU: gpus * api.One}
	c := calendar{newPlan(settings, capacity), rand.New(rand.NewPCG(1, 2))}
	for i := 0; c.Len() < 10_000; i++ {
		require.Less(tb, i, 20_000, "the calendar is full")
		_, _, _ = c.Put(c.request(fmt.Sprint("r", i), 12*hour), epoch, Judges{}, false) // refusals are expected
	}
	return c
}

func (c calendar) upTo(d api.Duration) api.Duration {
	return api.Duration(1+c.random.Int64N(int64(d/second))) * second
}

func (c calendar) request(name string, slack api.Duration) *api.Reservation {
	gang, duration := 1<<c.random.IntN(4), 600*second+c.upTo(4*hour)
	window := min(duration+c.upTo(slack), month-second)
	arrival := epoch.Add(c.upTo(month - window))
	spec := newSpec(name, c.random.IntN(10), arrival, arrival.Add(window), newStage(gang*(1+c.random.IntN(5)), gang, gpuTask, duration))
	spec.Owner = fmt.Sprint("user", c.random.IntN(50))
	return spec
}

// measure times the dry runs that keep accepts, which cost a real write and its undoing.
func measure(b *testing.B, p *Plan, request func() *api.Reservation, keep func(Changes, error) bool) {
	var times []time.Duration
	displaced := 0
	for b.Loop() {
		spec, start := request(), time.Now()
		if _, changes, err := p.Put(spec, epoch, builtin, true); keep(changes, err) {
			times, displaced = append(times, time.Since(start)), displaced+len(changes.Moved)+len(changes.Evicted)
		}
	}
	require.NotEmpty(b, times)
	slices.Sort(times)
	b.ReportMetric(times[len(times)/2].Seconds()*1e3, "median-ms")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1e3, "p99-ms")
	b.ReportMetric(float64(displaced)/float64(len(times)), "displaced/op")
}

func BenchmarkPlan(b *testing.B) {
	for _, variant := range []struct {
		name     string
		settings api.ReservationSettings
	}{
		{"spread", api.ReservationSettings{}},
		{"greedy", api.ReservationSettings{Planner: api.PlannerGreedy}},
		{"quotas", api.ReservationSettings{PeakPct: new(50.0), AvgPct: new(25.0)}},
	} {
		b.Run(variant.name, func(b *testing.B) {
			c := newCalendar(b, variant.settings)
			for _, slack := range []api.Duration{12 * hour, month} {
				b.Run("create/slack="+slack.String(), func(b *testing.B) {
					measure(b, c.Plan, func() *api.Reservation { return c.request("new", slack) },
						func(changes Changes, err error) bool { return err == nil && len(changes.Put) == 1 })
				})
			}
			b.Run("displace", func(b *testing.B) {
				measure(b, c.Plan, func() *api.Reservation {
					spec := c.request("urgent", hour)
					spec.Priority, spec.Stages[0] = 10, newStage(200, 200, gpuTask, spec.Stages[0].Duration)
					return spec
				}, func(changes Changes, _ error) bool { return len(changes.Put) > 1 })
			})
		})
	}
}

func BenchmarkHostile(b *testing.B) {
	c := newCalendar(b, api.ReservationSettings{})
	for _, h := range hostile() {
		b.Run(h.name, func(b *testing.B) {
			measure(b, c.Plan, func() *api.Reservation { return h.spec }, func(Changes, error) bool { return true })
		})
	}
}

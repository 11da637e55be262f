package reservation

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/reservation/timeline"
	bypriority "github.com/berth-scheduler/berth/plugins/by-priority"
	"github.com/berth-scheduler/berth/sdk"
)

const (
	second = api.Duration(time.Second)
	hour   = api.Duration(time.Hour)
	day    = 24 * hour
	// epoch is 2000-01-01T00:00:00Z.
	epoch = api.Time(946_684_800 * second)
)

func tick(n int) api.Time { return epoch + api.Time(n)*api.Time(second) }

var builtin = Judges{AgentName: "by-priority", Agent: func(req *sdk.DisplaceRequest) (sdk.Displacement, error) {
	return bypriority.New().Displace(req), nil
}}

func totals(r api.Resources) api.Totals {
	sum := api.Totals{}
	sum.Add(r, 1)
	return sum
}

func newPlan(settings api.ReservationSettings, capacity api.Resources) *Plan {
	p := New(settings, nil)
	p.SetCapacity(totals(capacity))
	return p
}

func newStage(count, gang int, size api.Resources, d api.Duration) api.Stage {
	return api.Stage{Count: &count, Gang: &gang, Size: size, Duration: d}
}

func newSpec(name string, priority int, arrival, deadline api.Time, stages ...api.Stage) *api.Reservation {
	return &api.Reservation{
		Kind: api.KindReservation, Name: name, Pool: api.DefaultPool, Owner: "u1", Labels: api.Labels{}, Priority: priority,
		Arrival: api.At(arrival), Deadline: api.At(deadline), Mode: api.ModeAll, Stages: stages,
	}
}

// outcome names a result as the cases do.
func outcome(err error) string {
	if err == nil {
		return "ok"
	}
	for _, o := range []obstacle{noRoom, peakQuota, averageQuota, tooComplex, putOff} {
		if strings.Contains(err.Error(), `": `+string(o)+": ") {
			return strings.ReplaceAll(string(o), " ", "_")
		}
	}
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return string(refusal.Code)
	}
	return err.Error()
}

// snapshot is all that a plan knows, its sums and indexes included.
func snapshot(t require.TestingT, p *Plan) string {
	read := func(l ledgers) map[string]timeline.Profile {
		sums := map[string]timeline.Profile{}
		for resource, ledger := range l {
			sums[resource] = ledger.Sample(0, timeline.EndOfTime, 0, 0, timeline.NewBudget(totalWork))
		}
		return sums
	}
	state := map[string]any{"bookings": p.bookings, "booked": read(p.booked), "seq": p.lastSeq}
	for owner, l := range p.byOwner {
		state["owner "+owner] = read(l)
	}
	for i, entry := range append(p.index.byStart.Items(), p.index.byEnd.Items()...) {
		require.Same(t, p.bookings[entry.booking.Spec.Name], entry.booking)
		state[fmt.Sprint("index ", i)] = entry.booking.Spec.Name
	}
	text, err := json.Marshal(state)
	require.NoError(t, err)
	return string(text)
}

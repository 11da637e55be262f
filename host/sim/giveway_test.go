package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/sim"
)

func until(d time.Duration) sim.Options { return sim.Options{Until: new(api.Duration(d))} }

func TestAWarnedTaskThatEndsInTimeIsDone(t *testing.T) {
	for duration, preemptions := range map[string]int{"20s": 0, "40s": 0, "41s": 1} {
		for _, cause := range []string{"Job urgent, size: {cpu: 2}, priority: 1", "Host h, change: {drain: true}", "Host h, capacity: {cpu: 1}, grace: 30s"} {
			result := run(t, sim.Options{}, "Host h, capacity: {cpu: 2}", "Job j, size: {cpu: 2}, duration: "+duration, cause+", at: 10s")
			assert.Equal(t, [2]int{preemptions, 1 - preemptions}, [2]int{result.Summary.Preemptions, result.Summary.Done}, "%s, %s", duration, cause)
		}
	}
}

func TestHostsAreCordonedResizedDrainedAndDeleted(t *testing.T) {
	lines := []string{
		"Host h, capacity: {cpu: 4}", "Host h, change: {cordon: true}", "Job j, count: 4, size: {cpu: 1}",
		"Host h, change: {cordon: false}, at: 1m",
		"Host h, change: {resize: {cpu: 3}, grace: 10s}, at: 2m", "Host h, capacity: {cpu: 4}, at: 3m",
		"Host h, change: {drain: true}, at: 4m",
		"Host h, change: {cordon: false}, at: 5m",
		"Host h, delete: true, at: 6m",
	}
	for at, want := range map[time.Duration][2]int{0: {0, 0}, 60: {4, 0}, 129: {3, 1}, 130: {3, 0}, 180: {3, 0}, 240: {0, 3}, 270: {0, 0}, 300: {3, 0}, 360: {0, 0}} {
		result := run(t, until(at*time.Second), lines...)
		assert.Empty(t, result.Refused)
		assert.Equal(t, want, [2]int{result.Summary.Placed, result.Summary.Stopping}, "placed and stopping at %d s", at)
		assert.Equal(t, api.Duration(at*time.Second), result.Summary.Elapsed)
	}
}

func TestAFinishedRunShowsItsPeakAndMean(t *testing.T) {
	s := run(t, sim.Options{}, "Host h, capacity: {cpu: 4}", "Job a, size: {cpu: 1}, duration: 4m", "Job b, size: {cpu: 2}, duration: 2m, at: 1m").Summary
	assert.Equal(t, []float64{0, 0.75, 0.5}, []float64{s.Allocated[api.CPU], s.PeakAllocated[api.CPU], s.MeanAllocated[api.CPU]})
}

func TestReservationsAreListedAndRepairedAsTimePasses(t *testing.T) {
	lines := []string{
		"Host h, capacity: {cpu: 4}", "Reservation r, arrival: +3h, deadline: +4h, stages: [{size: {cpu: 4}, duration: 1h}], at: 1h",
		"Host h, capacity: {cpu: 2}, at: 2h",
	}
	planned := run(t, until(150*time.Minute), lines...).Reservations
	require.Len(t, planned, 1)
	assert.Equal(t, sim.Start.Add(api.Duration(4*time.Hour)), planned[0].Status.Allocation[0].From)
	assert.Equal(t, api.ReservationEvicted, run(t, sim.Options{}, lines...).Reservations[0].Status.State)
	assert.Empty(t, run(t, until(48*time.Hour), lines...).Reservations)
}

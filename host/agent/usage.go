package agent

import (
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/agent/internal/proc"
	"github.com/berth-scheduler/berth/host/api"
)

// sampleGap is the least time over which the use of cpu is averaged.
const sampleGap = time.Second

// meter measures what all of a task's processes use.
type meter struct {
	keeper int
	// at is when cpu was read, or the task's start. It is zero for a task that was taken up.
	at    time.Time
	cpu   time.Duration
	usage api.Resources
}

func (ts *tasks) sample() {
	now := time.Now()
	due := slices.DeleteFunc(ts.running(), func(t *task) bool { return now.Sub(t.meter.at) < sampleGap })
	if len(due) == 0 || now.Sub(ts.sampled) < sampleGap {
		return
	}
	table, err := proc.List()
	if ts.sampled = now; err != nil {
		ts.log.Warn("cannot measure the tasks", "error", err)
		return
	}
	tree := proc.NewTree(table)
	for _, t := range due {
		if t.meter.keeper == 0 {
			t.meter.keeper = t.folder.Pid()
		}
		if t.meter.keeper != 0 {
			t.meter.read(tree.Below(t.meter.keeper), now)
		}
	}
}

func (m *meter) read(processes []proc.Process, now time.Time) {
	var cpu time.Duration
	var memory api.Quantity
	for _, p := range processes {
		cpu, memory = cpu+p.CPU, memory+api.Quantity(p.Memory)*api.One
	}
	if !m.at.IsZero() {
		cores := max(cpu-m.cpu, 0).Seconds() / now.Sub(m.at).Seconds()
		m.usage = api.Resources{api.CPU: api.Quantity(cores * float64(api.One)), api.Memory: memory}
	}
	m.at, m.cpu = now, cpu
}

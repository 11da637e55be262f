package agent

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/agent/internal/keeper"
	"github.com/berth-scheduler/berth/host/agent/internal/proc"
	"github.com/berth-scheduler/berth/host/api"
)

// sampleGap is the least time over which the use of cpu is averaged.
const sampleGap = time.Second

// report fills in what a heartbeat says about the tasks.
func (ts *tasks) report(beat *api.Heartbeat) {
	ts.sample()
	for _, t := range ts.sorted() {
		if t.exit != nil {
			beat.Exits = append(beat.Exits, t.end())
			continue
		}
		beat.Running = append(beat.Running, api.RunningTask{Allocation: t.Of.Allocation, Usage: t.meter.usage})
		if t.reporting = t.checkpoint; !t.reporting.Equal(t.checkpointed) {
			beat.Checkpoints = append(beat.Checkpoints, t.Of.TaskCheckpoint)
		}
	}
}

func (ts *tasks) findCheckpoints() (found bool) {
	for _, t := range ts.open {
		found = t.exit == nil && t.findCheckpoint() || found
	}
	return found
}

// acknowledge notes that the server has what a heartbeat said. If a note cannot
// be written, the next agent repeats the report, which does no harm.
func (ts *tasks) acknowledge(beat *api.Heartbeat) {
	for _, t := range ts.open {
		if !t.reporting.IsZero() && !t.reporting.Equal(t.checkpointed) {
			t.checkpointed = t.reporting
			_ = t.folder.Save(checkpointedFile, t.checkpointed)
		}
	}
	for _, end := range beat.Exits {
		t := ts.open[attemptOf(end.Allocation, end.Job, end.Index, end.Attempt)]
		if t.folder != "" {
			_ = os.WriteFile(t.folder.Path(reportedFile), nil, 0o600)
		}
		ts.retire(t)
	}
}

// retire keeps only the log of a task whose exit the server has, and drops the oldest logs to make room.
func (ts *tasks) retire(t *task) {
	delete(ts.open, t.Of)
	ts.inBackground(func() error { return keeper.RemoveWork(t.Work) })
	ts.past, ts.pastBytes = append(ts.past, t), ts.pastBytes+t.logBytes
	for len(ts.past) > keepEnded || ts.pastBytes > ts.keepBytes {
		oldest := ts.past[0]
		ts.past, ts.pastBytes = ts.past[1:], ts.pastBytes-oldest.logBytes
		ts.discard(oldest)
	}
}

// reopen reports an exit again, to a server that has lost it.
func (ts *tasks) reopen(t *task) {
	if i := slices.Index(ts.past, t); i >= 0 {
		ts.past, ts.pastBytes, ts.open[t.Of] = slices.Delete(ts.past, i, i+1), ts.pastBytes-t.logBytes, t
	}
}

func (ts *tasks) discard(t *task) {
	delete(ts.all, t.Of)
	ts.inBackground(t.remove)
}

// inBackground keeps a large deletion from holding up the heartbeats.
func (ts *tasks) inBackground(remove func() error) {
	ts.removals.Go(func() {
		if err := remove(); err != nil {
			ts.log.Warn("cannot remove what a task left on disk", "error", err)
		}
	})
}

// forgetAll kills every task and removes all trace of it.
func (ts *tasks) forgetAll(ctx context.Context) error {
	if err := ts.killAll(ctx); err != nil {
		return err
	}
	for _, t := range ts.all {
		ts.discard(t)
	}
	ts.removals.Wait()
	ts.open, ts.past, ts.pastBytes = map[attempt]*task{}, nil, 0
	return nil
}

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

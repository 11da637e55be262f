package wasm

import (
	"time"

	"github.com/berth-scheduler/berth/host/internal/strategy/fault"
)

const (
	// slice is how many steps a guest takes between two visits to the host: some tens of microseconds.
	slice = 8192
	// stepTime is what a step counts as when the deadline is a count of steps.
	stepTime = 2 * time.Nanosecond
	// longestSlice is the most that a slice counts as by the clock. Any more is
	// the machine's doing: the guest was not running.
	longestSlice = time.Millisecond
	// patience bounds that allowance, in deadlines, for a guest whose every slice is slow.
	patience = 10
	maxDepth = 50_000
)

// meter holds one call to its deadline. A call that ends within its first slice never reads the clock.
type meter struct {
	countSteps bool
	deadline   time.Duration
	spent      time.Duration
	// last is when the clock was last read during this call, if it was.
	last             time.Time
	elapsed, longest time.Duration
}

func (m *meter) start(deadline time.Duration) {
	*m = meter{countSteps: m.countSteps, deadline: deadline}
}

// spend accounts for steps that were or are about to be taken.
func (m *meter) spend(steps int64) error {
	if m.countSteps {
		return m.charge(time.Duration(steps) * stepTime)
	}
	now := time.Now()
	var taken time.Duration
	if !m.last.IsZero() {
		taken = now.Sub(m.last)
	}
	m.last, m.elapsed, m.longest = now, m.elapsed+taken, max(m.longest, taken)
	if (m.elapsed-m.longest)/patience > m.deadline {
		return m.timeout()
	}
	return m.charge(min(taken, longestSlice*time.Duration(1+steps/(2*slice))))
}

func (m *meter) charge(cost time.Duration) error {
	if cost > m.deadline-m.spent {
		return m.timeout()
	}
	m.spent += cost
	return nil
}

func (m *meter) timeout() error {
	if m.countSteps {
		return fault.Timeout.Errorf("no answer within %d steps", int64(m.deadline/stepTime))
	}
	return fault.TimedOut(m.deadline)
}

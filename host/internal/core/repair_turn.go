package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

const (
	// detourInterval is how often a violation that no direct move mends is searched for a longer way.
	detourInterval = api.Duration(time.Minute)
	// maxDetours is how many moves that mend nothing by themselves one violation may cause.
	maxDetours = 12
	// fewSuspects is the most hosts and apps whose violations are mended together.
	fewSuspects = 12
)

// mending is one turn at one violation.
type mending struct {
	shift
	violation
	pool   *pool
	budget *budget
	reason string
	moved  int
	// busy is set if moves that are under way hold up the next.
	busy     bool
	searched bool
}

// mend makes direct moves, unless there is so little to mend that it can search for the best way.
func (m *mending) mend() {
	switch r := &m.pool.repair; {
	case len(r.hosts)+len(r.apps) <= fewSuspects && m.mendExactly():
	case m.host == nil:
		m.emptyHosts()
	default:
		m.relieveHost(false)
	}
}

// mendExactly starts on the fewest moves that mend all of the pool's violations, or failing that all of this one.
// A move that is best for one violation may undo another's only way, and one that only helps a little may block all others.
func (m *mending) mendExactly() (underWay bool) {
	if m.mendTogether() {
		return true
	}
	if m.host == nil {
		return false
	}
	m.relieveHost(true)
	return m.moved > 0 || m.busy || m.tryDetour() || m.busy
}

// mendTogether waits only for moves. Other stops may take hours, and would hold up every violation.
func (m *mending) mendTogether() (underWay bool) {
	r, now := &m.pool.repair, m.core.meta.Now
	all := r.standing()
	if len(all) == 1 && m.host != nil || r.jointSearchAt > now || !m.mayDetour() {
		return false
	}
	if m.takeDetour(goal{violations: all}) {
		return true
	}
	if m.busy = m.busy && now < r.movingUntil; m.busy {
		r.expect(r.movingUntil)
	} else {
		r.jointSearchAt = now.Add(detourInterval)
	}
	return m.busy
}

// mayMove reports whether a task may be moved for some violations, now or after others of its job.
// After a resize, only apps' tasks are: the rest follow the rules of a shrink.
func (m *mending) mayMove(t *task, sake ...violation) bool {
	return t.movable() && !m.hasSpared(t) && (t.job.app != nil || !slices.ContainsFunc(sake, violation.shrunk))
}

// tryDetour searches for a longer way, unless that has failed a short while ago, and reports whether it has started on one.
func (m *mending) tryDetour() (started bool) {
	r, now := &m.pool.repair, m.core.meta.Now
	state := r.stuck[m.violation]
	switch {
	case m.searched, !m.mayDetour():
		return false
	case state.searchAt > now:
		r.expect(state.searchAt)
		return false
	}
	if m.searched, started = true, m.takeDetour(goal{[]violation{m.violation}, true}); !started && !m.busy {
		state.searchAt = now.Add(detourInterval)
		r.stuck[m.violation] = state
	}
	return started
}

func (m *mending) mayDetour() bool {
	return m.failure == nil && m.pool.repair.stuck[m.violation].detours < maxDetours
}

// takeDetour counts a way that it starts on against the violation whose turn it is.
func (m *mending) takeDetour(g goal) (started bool) {
	if started = m.detour(g); started {
		state := m.pool.repair.stuck[m.violation]
		state.detours++
		m.pool.repair.stuck[m.violation], m.moved = state, m.moved+1
	}
	return started
}

// giveUp says why the violation stays.
func (m *mending) giveUp() {
	r := &m.pool.repair
	state := r.stuck[m.violation]
	why := cmp.Or(m.spared, m.immovable(), "no moves that mend it have room")
	if m.failure != nil {
		why = m.failure.Error()
	}
	if news := why != state.why; news && (!m.shrunk() || m.pool.ledger != nil) {
		m.announce(why)
	}
	state.why = why
	r.stuck[m.violation] = state
}

// immovable says so if each host that could be relieved is held by tasks that never move.
func (m *mending) immovable() string {
	const why = "its tasks cannot move: gangs, coordinators and tasks that await replacement stay where they are"
	concerned := func(t *task) bool { return t.Stop == nil && (m.app == nil || t.job.app == m.app) }
	if m.host != nil {
		if slices.ContainsFunc(m.host.tasks, func(t *task) bool { return concerned(t) && t.movable() }) {
			return ""
		}
		return why
	}
	for _, member := range m.app.charges.Hosts() {
		fixed := slices.ContainsFunc(m.pool.host(member).tasks, func(t *task) bool { return concerned(t) && !t.movable() })
		if !fixed && member.Staying(m.app.charges) > 0 {
			return ""
		}
	}
	return why
}

func (m *mending) announce(why string) {
	if m.host == nil {
		m.core.emit(api.EventViolation, m.app.Spec.Ref(), m.reason+": "+why)
		m.app.touch()
		return
	}
	m.core.emit(api.EventViolation, m.host.Spec.Ref(), m.reason+": "+why)
	m.core.journal.hosts.statusChanged(m.host)
}

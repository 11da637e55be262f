package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
)

const (
	repairInterval = api.Duration(time.Second)
	// detourInterval is how often a violation that no direct move mends is searched for a longer way.
	detourInterval = api.Duration(time.Minute)
	// maxDetours is how many moves that mend nothing by themselves one violation may cause.
	maxDetours = 12
	// fewSuspects is the most hosts and apps whose violations are mended together.
	fewSuspects = 12
)

// repair mends violations by moves, in passes that take one violation at a time.
type repair struct {
	// hosts and apps are those that may have a violation.
	hosts map[*host]struct{}
	apps  map[*app]struct{}
	// watched are the apps whose last status depended on what else is on their hosts.
	watched map[*placement.App]*app
	// pass is what is left of the present one, which began at last. The next is at next, unless that is zero.
	pass       []violation
	last, next api.Time
	stuck      map[violation]impasse
	exchange   *exchange
	// jointSearchAt is the earliest time for the next search that is to mend all violations together.
	jointSearchAt api.Time
}

// impasse is a violation that direct moves have not mended.
type impasse struct {
	why string
	// searchAt is the earliest time for the next search.
	searchAt api.Time
	detours  int
}

func newRepair() repair {
	return repair{hosts: map[*host]struct{}{}, apps: map[*app]struct{}{}, watched: map[*placement.App]*app{}, stuck: map[violation]impasse{}}
}

func (r *repair) dueAt() api.Time {
	if len(r.pass) > 0 {
		return r.last
	}
	return cmp.Or(r.next, api.Forever)
}

// expect has another pass run as soon as at, if anything is suspect.
func (r *repair) expect(at api.Time) {
	if len(r.hosts)+len(r.apps) > 0 {
		r.next = min(cmp.Or(r.next, api.Forever), max(at, r.last.Add(repairInterval)))
	}
}

// interrupt drops the pass, which was made for rules that no longer hold.
func (r *repair) interrupt() {
	if len(r.pass) > 0 {
		r.pass = nil
		r.expect(r.last)
	}
}

// queue has an app's scale-out looked at.
func (a *app) queue() {
	p := a.pool
	p.repair.apps[a], a.troubled, p.holds.lastChange = struct{}{}, true, *p.now
	delete(p.repair.stuck, violation{app: a})
	p.repair.jointSearchAt = 0
	p.repair.expect(*p.now)
	a.touch()
}

// suspect has a host repaired if it has a violation.
func (c *Core) suspect(h *host) {
	p := h.pool
	if !h.Overcommitted() && h.Shrunk {
		h.Shrunk = false
		c.journal.hosts.changed(h)
	}
	if len(h.tasks) == 0 || len(h.violations()) == 0 {
		return
	}
	p.repair.hosts[h], p.repair.jointSearchAt, p.holds.lastChange = struct{}{}, 0, c.meta.Now
	p.repair.expect(c.meta.Now)
	for charges := range h.Apps() {
		p.apps[charges.Name].troubled = true
		p.apps[charges.Name].touch()
	}
}

// standing lists the violations. Scale-out comes first, since it moves the most.
func (r *repair) standing() (all []violation) {
	for _, a := range slices.SortedFunc(maps.Keys(r.apps), func(a, b *app) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) }) {
		if a.surplusHosts() > 0 {
			all = append(all, violation{app: a})
		}
	}
	for _, h := range sortedHosts(r.hosts) {
		all = append(all, h.violations()...)
	}
	return all
}

// begin starts a pass, and forgets the suspects that have no violation.
func (r *repair) begin(now api.Time) {
	maps.DeleteFunc(r.apps, func(a *app, _ struct{}) bool { return a.surplusHosts() == 0 })
	maps.DeleteFunc(r.hosts, func(h *host, _ struct{}) bool { return h.leaving == 0 && len(h.violations()) == 0 })
	maps.DeleteFunc(r.stuck, func(v violation, _ impasse) bool { return !v.stands() })
	r.last, r.next, r.pass = now, 0, r.standing()
}

// repairNext does what it can for one violation.
func (c *Core) repairNext(p *pool, b *budget) {
	r := &p.repair
	if b.spend(); r.exchange != nil {
		c.continueExchange(p)
		return
	} else if len(r.pass) == 0 {
		r.begin(c.meta.Now)
		return
	}
	v := r.pass[0]
	if r.pass = r.pass[1:]; !v.stands() {
		return
	}
	m := &mending{shift: shift{hearing: &hearing{core: c, cause: causeRepair, action: api.ActionMove}}, violation: v, pool: p, budget: b}
	m.reason = m.report().Message
	m.mend()
	if m.moved == 0 && !m.busy && !m.tryDetour() && !m.busy {
		m.giveUp()
	} else if state, was := r.stuck[v]; was && m.moved > 0 {
		state.why = ""
		r.stuck[v] = state
	}
	if m.failure != nil || m.spared != "" {
		r.expect(c.meta.Now.Add(retryAfter))
	}
}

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
	r := &m.pool.repair
	all := r.standing()
	if (len(all) > 1 || m.host == nil) && r.jointSearchAt <= m.core.meta.Now && m.mayDetour() {
		if m.takeDetour(goal{violations: all}) || m.busy {
			return true
		}
		r.jointSearchAt = m.core.meta.Now.Add(detourInterval)
	}
	if m.host == nil {
		return false
	}
	m.relieveHost(true)
	return m.moved > 0 || m.busy || m.tryDetour() || m.busy
}

// mayMove reports whether a task may be moved for some violations, now or after others of its job.
// After a resize, only apps' tasks are: the rest follow the rules of a shrink.
func (m *mending) mayMove(t *task, sake ...violation) bool {
	return t.movable() && !m.hasSpared(t) && (t.job.app != nil || !slices.ContainsFunc(sake, violation.shrunk))
}

func (m *mending) finish() {
	if planned := len(m.moves); !m.allowed() {
		m.undo()
	} else {
		moved := m.commit(m.reason)
		m.moved, m.busy = m.moved+moved, m.busy || moved < planned
	}
}

// relieveHost moves the tasks that help most, and of those that mend it whole, the least important.
func (m *mending) relieveHost(onlyWhole bool) {
	for tried := map[*task]bool{}; m.stands() && m.failure == nil; {
		t, whole := m.mostHelpful(tried)
		if t == nil || onlyWhole && !whole {
			return
		}
		if tried[t] = true; t.job.movesLeft() <= 0 {
			// Waiting for it takes fewer moves than falling back on lesser ones.
			m.busy = true
			return
		}
		if m.budget.spend(); m.add(t, anyHost) {
			m.finish()
		}
	}
}

func (m *mending) mostHelpful(tried map[*task]bool) (best *task, whole bool) {
	room := m.host.settled().Scratch()
	least := m.excessIn(room)
	for _, t := range slices.Backward(m.host.sortedTasks()) {
		if tried[t] || !m.mayMove(t, m.violation) {
			continue
		}
		room.Vacate(t.size, t.Devices)
		left := m.excessIn(room)
		room = m.host.settled().Scratch()
		if left < least || left == least && best != nil && t.job.Spec.Priority < best.job.Spec.Priority {
			best, least = t, left
		}
	}
	return best, least == 0
}

// emptyHosts takes an app off the hosts where it has the fewest tasks, as far as all of a host's have room on the others.
func (m *mending) emptyHosts() {
	a, hosts := m.app, m.app.hostsByTasks()
	doomed, surplus := map[*host]bool{}, a.surplusHosts()
	for _, h := range hosts[:surplus] {
		doomed[h] = true
	}
	kept := func(h *host) bool { return !doomed[h] && h.Staying(a.charges) > 0 }
	for at := 0; at < surplus && m.failure == nil; at++ {
		if !m.empty(hosts[at], kept) && surplus < len(hosts) {
			doomed[hosts[at]], doomed[hosts[surplus]] = false, true
			surplus++
		}
	}
}

// hostsByTasks lists those that the app occupies, the ones with the fewest of its tasks first.
func (a *app) hostsByTasks() (hosts []*host) {
	for _, member := range a.charges.Hosts() {
		if member.Staying(a.charges) > 0 {
			hosts = append(hosts, a.pool.host(member))
		}
	}
	slices.SortStableFunc(hosts, func(x, y *host) int { return cmp.Compare(x.Staying(a.charges), y.Staying(a.charges)) })
	return hosts
}

// empty reports whether the app can leave a host, and starts on that.
func (m *mending) empty(h *host, kept func(*host) bool) (possible bool) {
	tasks := slices.DeleteFunc(h.sortedTasks(), func(t *task) bool { return t.job.app != m.app || t.Stop != nil })
	if slices.ContainsFunc(tasks, func(t *task) bool { return !m.mayMove(t, m.violation) }) {
		return false
	}
	if !slices.ContainsFunc(tasks, func(t *task) bool { return t.job.movesLeft() > 0 }) {
		m.busy = true
		return true
	}
	m.budget.spend()
	for _, t := range tasks {
		if !m.add(t, kept) {
			m.undo()
			return false
		}
	}
	possible = m.allowed()
	m.finish()
	return possible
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

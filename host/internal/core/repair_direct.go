package core

import "slices"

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

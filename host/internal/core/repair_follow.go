package core

import "slices"

// hop is one move of a detour.
type hop struct {
	task *task
	to   *host
}

// follow starts on the hops of a detour. It reports whether it has, or is busy waiting for moves that are under way.
func (m *mending) follow(hops []hop, reason string) bool {
	mayGo := func(h hop) bool { return h.task.job.movesLeft() > 0 }
	switch {
	case slices.ContainsFunc(hops, mayGo) && m.addByScorer(hops):
	case slices.ContainsFunc(hops, func(h hop) bool { return !mayGo(h) || h.to.leaving+len(h.to.remnants) > 0 }):
		m.busy = true
		return true
	case !m.addWithRoom(hops, true) && !m.addWithRoom(hops, false):
		return len(hops) > 1 && m.startExchange(hops, reason)
	}
	return m.commit(reason) > 0
}

// addByScorer leaves it to the scorer where the tasks go, if all have room on hosts that none of them leaves.
func (s *shift) addByScorer(hops []hop) bool {
	untouched := func(to *host) bool { return !slices.ContainsFunc(hops, func(h hop) bool { return h.task.host == to }) }
	for _, h := range hops {
		if !s.add(h.task, untouched) {
			s.undo()
			return false
		}
	}
	return true
}

// addWithRoom takes those hops that have room now, and reports whether there are any.
// With together, max_hosts need hold only after all of them.
func (s *shift) addWithRoom(hops []hop, together bool) bool {
	before, moves := map[*app]int{}, map[*job]int{}
	for _, h := range hops {
		if a := h.task.job.app; a != nil && a.Spec.MaxHosts > 0 {
			before[a] = max(a.hosts(), a.Spec.MaxHosts)
		}
	}
	for _, h := range hops {
		if j := h.task.job; moves[j] < j.movesLeft() && s.addTo(h.task, h.to, together) {
			moves[j]++
		}
	}
	for a, hosts := range before {
		if a.hosts() > hosts {
			s.undo()
			return false
		}
	}
	return len(s.moves) > 0
}

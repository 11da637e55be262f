package core

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/host/internal/placement"
)

// The bounds of one search for a detour.
const (
	detourDepth   = 6
	detourTargets = 12
	detourTries   = 10_000
)

// sketch is a search for the fewest moves that mend one violation and worsen none, on copies of
// the hosts. The states on the way may break rules, so it finds chains and exchanges too.
type sketch struct {
	*mending
	rooms   map[*host]*placement.Room
	targets []*host
	hops    []hop
	tries   int
	// spreadOut is how many more hosts each app occupies than it did.
	spreadOut map[*app]int
}

type hop struct {
	task *task
	to   *host
}

// detour starts on the shortest way that it finds, and reports whether it has.
func (m *mending) detour() bool {
	s := m.newSketch()
	m.budget.left = 0
	for depth := 1; depth <= detourDepth && s.tries < detourTries && m.failure == nil; depth++ {
		if !s.extend(depth) {
			continue
		}
		hops := s.hops
		if !slices.ContainsFunc(hops, func(h hop) bool { return m.spares(h.task) }) {
			return m.follow(hops)
		}
		tries := s.tries
		s = m.newSketch()
		s.tries, depth = tries, depth-1
	}
	return false
}

func (m *mending) newSketch() *sketch {
	return &sketch{mending: m, rooms: map[*host]*placement.Room{}, spreadOut: map[*app]int{}}
}

func (s *sketch) room(h *host) *placement.Room {
	if s.rooms[h] == nil {
		s.rooms[h] = h.settled()
	}
	return s.rooms[h]
}

// extend tries each task that takes part in the first open violation on each target.
func (s *sketch) extend(depth int) (found bool) {
	v, open := s.firstOpen()
	if !open || depth == 0 || v.host == nil && s.fewestTasks(v.app) > depth {
		return !open
	}
	for _, t := range s.culprits(v) {
		for _, to := range s.targetsOf(t) {
			if s.tries++; s.tries > detourTries {
				return false
			}
			undo := s.hop(t, to)
			if undo != nil && s.extend(depth-1) {
				return true
			} else if undo != nil {
				undo()
			}
		}
	}
	return false
}

// firstOpen returns a violation that the hops have made worse, or else the one to mend if it stands.
func (s *sketch) firstOpen() (v violation, open bool) {
	for _, h := range slices.Backward(s.hops) {
		for e := range s.room(h.to).Excesses() {
			if v = h.to.violation(e); e.Amount-e.Limit > v.excessIn(h.to.settled()) {
				return v, true
			}
		}
		if s.crowds(h) {
			return violation{host: h.to, resource: crowding}, true
		}
	}
	for _, h := range s.hops {
		if a := h.task.job.app; a != nil && a.Spec.MaxHosts > 0 && s.spreadOut[a] > 0 && a.hosts()+s.spreadOut[a] > a.Spec.MaxHosts {
			return violation{app: a}, true
		}
	}
	if s.host == nil {
		return s.violation, s.spreadOut[s.app] >= 0
	}
	return s.violation, s.excessIn(s.room(s.host)) > 0
}

// crowding stands for a job above its max_per_host. No resource has that name.
const crowding = ""

func (s *sketch) crowds(h hop) bool {
	j := h.task.job
	n := j.perHost[h.to]
	for _, other := range s.hops {
		if other.task.job == j && other.to == h.to {
			n++
		} else if other.task.job == j && other.task.host == h.to {
			n--
		}
	}
	return j.Spec.MaxPerHost > 0 && n > j.Spec.MaxPerHost
}

// hostsOf lists where an app would be, those with the fewest of its tasks first.
func (s *sketch) hostsOf(a *app) (hosts []*host) {
	for _, member := range a.charges.Hosts() {
		hosts = append(hosts, s.pool.host(member))
	}
	for _, h := range s.hops {
		if !slices.Contains(hosts, h.to) {
			hosts = append(hosts, h.to)
		}
	}
	hosts = slices.DeleteFunc(hosts, func(h *host) bool { return s.room(h).Staying(a.charges) == 0 })
	slices.SortStableFunc(hosts, func(x, y *host) int { return cmp.Compare(s.room(x).Staying(a.charges), s.room(y).Staying(a.charges)) })
	return hosts
}

func (s *sketch) fewestTasks(a *app) int {
	if hosts := s.hostsOf(a); len(hosts) > 0 {
		return s.room(hosts[0]).Staying(a.charges)
	}
	return 0
}

// culprits are the tasks whose going could help. Of a host that an app is to leave all must go, so one is enough to try.
func (s *sketch) culprits(v violation) (tasks []*task) {
	free := func(t *task) bool {
		return s.mayMove(t) && (v.app == nil || t.job.app == v.app) && !slices.ContainsFunc(s.hops, func(h hop) bool { return h.task == t })
	}
	if v.host != nil {
		return slices.DeleteFunc(v.host.sortedTasks(), func(t *task) bool {
			return !free(t) || v.resource != crowding && t.job.app == nil && t.Size[v.resource] == 0
		})
	}
	hosts := s.hostsOf(v.app)
	for _, h := range hosts[:min(len(hosts), detourTargets)] {
		here := h.sortedTasks()
		if at := slices.IndexFunc(here, free); at >= 0 && count(here, free) == s.room(h).Staying(v.app.charges) {
			tasks = append(tasks, here[at])
		}
	}
	return tasks
}

// targetsOf lists some of its app's hosts, those already touched, and those with the most room.
func (s *sketch) targetsOf(t *task) (hosts []*host) {
	if s.targets == nil {
		s.targets = s.roomiest(t)
	}
	if a := t.job.app; a != nil {
		own := s.hostsOf(a)
		hosts = own[max(0, len(own)-detourTargets):]
		slices.Reverse(hosts)
	}
	for _, h := range s.hops {
		hosts = append(hosts, h.task.host)
	}
	hosts = append(hosts, s.targets...)
	seen := map[*host]bool{t.host: true}
	return slices.DeleteFunc(hosts, func(h *host) bool {
		again := seen[h]
		seen[h] = true
		return again
	})
}

func (s *sketch) roomiest(t *task) []*host {
	type rated struct {
		host  *host
		share float64
	}
	var all []rated
	for member := range s.pool.fleet.Hosts() {
		if h := s.pool.host(member); !h.closed() {
			all = append(all, rated{h, float64(h.Slots(t.size.Plain())) - h.Distance(t.size.Plain(), 1)})
		}
	}
	slices.SortStableFunc(all, func(a, b rated) int { return cmp.Compare(b.share, a.share) })
	hosts := make([]*host, min(len(all), detourTargets))
	for i := range hosts {
		hosts[i] = all[i].host
	}
	return hosts
}

// hop sketches a move, and returns how to take it back, or nil if the fixed rules forbid it.
func (s *sketch) hop(t *task, to *host) (undo func()) {
	j, from := t.job, t.host
	if to.SlotsWhenEmpty(j.size) == 0 || len(to.claims) > 0 || !s.pool.fleet.Eligible(j.shape(), to.Host) || !s.keepsSpread(t, to) {
		return nil
	}
	source, target := s.room(from), s.room(to)
	left, entered, wider := source.Scratch(), target.Scratch(), 0
	left.Vacate(t.size, t.Devices)
	// Which GPUs it gets is settled when it moves.
	entered.Occupy(j.size, nil)
	if a := j.app; a != nil {
		wider = min(1, entered.Staying(a.charges)) - min(1, target.Staying(a.charges)) + min(1, left.Staying(a.charges)) - 1
	}
	s.rooms[from], s.rooms[to], s.hops = left, entered, append(s.hops, hop{t, to})
	s.spreadOut[j.app] += wider
	return func() {
		s.rooms[from], s.rooms[to], s.hops = source, target, s.hops[:len(s.hops)-1]
		s.spreadOut[j.app] -= wider
	}
}

func (s *sketch) keepsSpread(t *task, to *host) bool {
	spread := t.job.spread
	spread.count(t.host, -1)
	defer spread.count(t.host, 1)
	return spread.allows(to)
}

// follow makes those hops that have room now. If none has, each waits for another's room.
func (m *mending) follow(hops []hop) bool {
	if slices.ContainsFunc(hops, func(h hop) bool { return h.task.job.movesLeft() <= 0 || h.to.leaving+len(h.to.remnants) > 0 }) {
		m.busy = true
		return false
	}
	for _, beyond := range []bool{true, false} {
		before, moves := map[*app]int{}, map[*job]int{}
		for _, h := range hops {
			if a := h.task.job.app; a != nil && a.Spec.MaxHosts > 0 {
				before[a] = max(a.hosts(), a.Spec.MaxHosts)
			}
		}
		for _, h := range hops {
			if j := h.task.job; moves[j] < j.movesLeft() && m.addTo(h.task, h.to, beyond) {
				moves[j]++
			}
		}
		wider := false
		for a, hosts := range before {
			wider = wider || a.hosts() > hosts
		}
		if !wider && len(m.moves) > 0 {
			return m.commit(m.reason) > 0
		}
		m.undo()
	}
	return len(hops) > 1 && m.startExchange(hops)
}

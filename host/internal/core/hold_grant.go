package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
)

// starvesAt is when a waiting job may be given a hold.
func (j *job) starvesAt() api.Time {
	return max(j.WaitingSince.Add(*j.pool.spec.StarveAfter), j.RestUntil)
}

// deservesHold reports whether a parked line may be given one, once it has waited long enough.
func (p *pool) deservesHold(l *line) bool {
	hs := &p.holds
	outranks := len(hs.list) == 0 || l.key.priority > hs.list[len(hs.list)-1].job.Spec.Priority
	return l.parked && l.head != nil && len(l.head.claims) == 0 && outranks && !l.limited && !l.crowded && l.hopelessIn != hs.fleetVersion+1
}

// expectStarvation sees that a line that was just parked is reviewed in time.
func (p *pool) expectStarvation(l *line) {
	if p.deservesHold(l) {
		p.holds.reviewAt = min(p.holds.reviewAt, l.head.starvesAt())
	}
}

// reviewHolds grants a hold to the longest waiter that could ever fit. A line
// is represented by its first job: if a hold is no use to that, it is none to those behind it.
func (c *Core) reviewHolds(p *pool, b *budget) {
	hs, now := &p.holds, c.meta.Now
	if len(hs.starving) == 0 {
		p.findStarving(now)
	}
	for len(hs.starving) > 0 && b.left > 0 {
		l := hs.starving[0]
		if hs.starving = hs.starving[1:]; !p.deservesHold(l) || l.head.starvesAt() > now || p.limited(l.head) {
			continue
		}
		b.spend()
		if hosts := p.nearestHosts(l); hosts != nil {
			c.grantHold(p, &hold{job: l.head, hosts: hosts, made: now, progress: now})
			return
		}
		l.hopelessIn = hs.fleetVersion + 1
	}
}

// findStarving lists the lines that have waited long enough, and notes when the next will have.
func (p *pool) findStarving(now api.Time) {
	hs := &p.holds
	hs.reviewAt = api.Forever
	p.queue.parked.Scan(func(l *line) bool {
		if !l.limited && p.limited(l.head) {
			l.limited = true
			p.queue.sieve.add(l)
		}
		if !p.deservesHold(l) {
			return true
		}
		if at := l.head.starvesAt(); at > now {
			hs.reviewAt = min(hs.reviewAt, at)
		} else {
			hs.starving = append(hs.starving, l)
		}
		return true
	})
	if len(hs.starving) > 1 {
		var largest placement.Envelope
		for member := range p.fleet.Hosts() {
			largest.IncludeEmpty(member)
		}
		hs.starving = slices.DeleteFunc(hs.starving, func(l *line) bool { return !largest.Fits(l.shape.Size.Plain()) })
	}
	slices.SortStableFunc(hs.starving, func(a, b *line) int { return cmp.Compare(a.head.WaitingSince, b.head.WaitingSince) })
}

func (c *Core) grantHold(p *pool, hd *hold) {
	for _, held := range hd.hosts {
		if lower := held.host.held; lower != nil {
			c.endHold(p, lower.hold, fmt.Sprintf("it yielded to %s", hd.job.Spec.Name))
		}
		c.journal.hosts.statusChanged(held.host)
	}
	p.addHold(hd)
	p.holds.starving, p.holds.reviewAt, p.holds.notBefore = nil, c.meta.Now, c.meta.Now.Add(p.holdPause())
	c.journal.pools.changed(p)
	c.emit(api.EventHeld, hd.job.Spec.Ref(), fmt.Sprintf("keeping %s after a wait of %s",
		someOf(hd.hostNames()), api.Duration(c.meta.Now-hd.job.WaitingSince)))
}

func (hd *hold) hostNames() []string {
	names := make([]string, len(hd.hosts))
	for i, held := range hd.hosts {
		names[i] = held.host.Spec.Name
	}
	return names
}

// opening is room for one more task on a host, some day.
type opening struct {
	host *host
	// nth counts this one with those already chosen there, and most is the host's limit.
	nth, most int
	distance  float64
	// foreseen is how many tasks known ends will make room for.
	foreseen int
	// doubtful is set if it depends on a task that may never end.
	doubtful bool
}

func (o opening) before(other opening) bool {
	if o.doubtful != other.doubtful {
		return other.doubtful
	}
	return o.distance < other.distance || o.distance == other.distance && o.host.Spec.Name < other.host.Spec.Name
}

// nearestHosts chooses the hosts that are nearest to fitting a line's first
// job, preferring room that known ends will free. It is nil if the job could never fit.
func (p *pool) nearestHosts(l *line) []*heldHost {
	j := l.head
	openings, total := p.firstOpenings(l)
	if total < j.atOnce() {
		return nil
	}
	chosen := map[*host]*heldHost{}
	var hosts []*heldHost
	for range j.atOnce() {
		o, _ := openings.PopMin()
		if o.nth == 1 {
			chosen[o.host] = &heldHost{host: o.host}
			hosts = append(hosts, chosen[o.host])
		}
		if chosen[o.host].tasks = o.nth; o.nth < o.most {
			o.nth++
			o.distance, o.doubtful = o.host.Distance(j.size, o.nth), o.nth > o.foreseen
			openings.Set(o)
		}
	}
	return hosts
}

// firstOpenings returns the nearest, no more than the job has tasks to place at once, and how many tasks all hosts could take.
func (p *pool) firstOpenings(l *line) (nearest *btree.BTreeG[opening], total int) {
	j, nearest := l.head, newTree(opening.before)
	outranked := func(o opening) bool {
		last, _ := nearest.Max()
		return nearest.Len() == j.atOnce() && last.before(o)
	}
	for member := range p.fleet.Selected(l.shape) {
		h := p.host(member)
		most := j.capPerHost(h, h.SlotsWhenEmpty(j.size))
		if most == 0 || !j.admits(h) || !p.fleet.Eligible(l.shape, member) || !j.ruleAllows(h) {
			continue
		}
		total += most
		o := opening{host: h, nth: 1, most: most, distance: h.Distance(j.size, 1)}
		if outranked(o) {
			continue
		}
		o.foreseen = h.slotsAfterKnownEnds(j)
		if o.doubtful = o.foreseen == 0; outranked(o) {
			continue
		}
		if nearest.Set(o); nearest.Len() > j.atOnce() {
			nearest.PopMax()
		}
	}
	return nearest, total
}

func (h *host) slotsAfterKnownEnds(j *job) int {
	room := &h.Room
	for _, t := range h.tasks {
		if t.Due == 0 {
			continue
		}
		if room == &h.Room {
			room = h.Scratch()
		}
		room.Vacate(t.size, t.Devices)
	}
	return room.Slots(j.size)
}

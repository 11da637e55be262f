package core

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/host/internal/placement"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// claim keeps room on a host for one waiting task, while others leave.
type claim struct {
	record.Claim
	job  *job
	host *host
	// place is its index in job.claims.
	place int
}

// reservedStrength lifts what rests on a reservation above every priority.
const reservedStrength = 1 << 40

func strengthOf(priority int, reserved bool) int {
	if reserved {
		return priority + reservedStrength
	}
	return priority
}

func (cl *claim) strength() int { return strengthOf(cl.job.Spec.Priority, cl.Reserved) }

// stands reports whether the claim keeps its room against a job of some strength.
// Reservations never overbook, so none yields to another.
func (cl *claim) stands(strength int) bool { return cl.Reserved || cl.strength() >= strength }

// enter counts a claim wherever its task would count, were it placed.
func (cl *claim) enter() {
	j, h := cl.job, cl.host
	cl.place = len(j.claims)
	j.claims, h.claims = append(j.claims, cl), append(h.claims, cl)
	cl.count(1)
}

func (cl *claim) withdraw() {
	j, h, last := cl.job, cl.host, len(cl.job.claims)-1
	j.claims[cl.place], j.claims[last].place = j.claims[last], cl.place
	j.claims = j.claims[:last]
	h.claims = slices.DeleteFunc(h.claims, func(other *claim) bool { return other == cl })
	cl.count(-1)
}

func (cl *claim) count(n int) {
	j := cl.job
	j.pool.chargeOwner(j.Spec.Owner, j.Spec.Size, n)
	j.pool.fleet.Touch(cl.host.Host)
	j.countLoad(j.Spec.Size, n)
	j.spread.count(cl.host, n)
	j.app.countClaim(cl.host, n)
	if cl.Reserved {
		j.reservedClaims += n
		j.follower.promise(j.Spec.Size, n)
	}
}

func (h *host) claimsOf(j *job) (n int) {
	for _, cl := range h.claims {
		if cl.job == j {
			n++
		}
	}
	return n
}

// future is the host's room once all that is leaving has left, less the claims that count.
func (h *host) future(counts func(*claim) bool) *placement.Room {
	room, now := h.Scratch(), *h.pool.now
	for _, t := range h.tasks {
		if t.leaving(now) {
			room.Vacate(t.size, t.Devices)
		}
	}
	for _, r := range h.remnants {
		if now < r.KillAt.Add(overstay) {
			room.Vacate(r.size, r.Devices)
		}
	}
	for _, cl := range h.claims {
		if counts(cl) {
			room.Occupy(cl.job.size, cl.Devices)
		}
	}
	return room
}

func noClaim(*claim) bool { return false }

// unclaimed is the room that a job may take now without harm to the claims that stand against it.
func (h *host) unclaimed(j *job) *placement.Room {
	room := h.future(func(cl *claim) bool { return cl.job != j && cl.stands(j.strength()) })
	room.Narrow(&h.Room)
	return room
}

func (h *host) claimedAgainst(j *job) bool { return len(h.claims) > 0 && !h.unclaimed(j).Fits(j.size) }

// avoidClaims moves a pick onto the devices that the job has claimed, or off those that others have.
func (j *job) avoidClaims(pick *placement.Pick) {
	h := j.pool.host(pick.Host)
	if len(h.claims) == 0 || len(pick.Devices) == 0 {
		return
	}
	room := h.unclaimed(j)
	for _, cl := range h.claims {
		if cl.job == j && room.FitsOn(j.size, cl.Devices) {
			pick.Devices = cl.Devices
		}
	}
	pick.Devices = room.Devices(j.size, pick.Devices)
}

// redeemClaim ends a claim for the task that is starting on a host. It keeps
// all that are elsewhere if the job's other tasks can still use them.
func (c *Core) redeemClaim(j *job, h *host) {
	if len(j.claims) == 0 {
		return
	}
	if at := slices.IndexFunc(h.claims, func(cl *claim) bool { return cl.job == j }); at >= 0 {
		c.release(h.claims[at])
	} else if allowed, _ := j.pool.allowance(j.Spec); allowed == 0 || j.reservedClaims > 0 || j.pool.ledger != nil || len(j.claims) > j.waiting() {
		c.releaseClaims(j, len(j.claims)-1)
	}
}

func (c *Core) release(cl *claim) {
	c.unsettle(cl.host)
	cl.withdraw()
	c.journal.hosts.changed(cl.host)
	cl.job.pool.gain(cl.host)
	cl.job.app.released()
}

// releaseClaims ends all but some of a job's claims.
func (c *Core) releaseClaims(j *job, keep int) {
	for len(j.claims) > keep {
		c.release(j.claims[len(j.claims)-1])
	}
}

// dropClaim ends a claim that cannot be met, with all of a gang's, and has the job look again.
func (c *Core) dropClaim(cl *claim) {
	j := cl.job
	if c.release(cl); j.Spec.Gang {
		c.releaseClaims(j, 0)
	}
	j.pool.enqueue(j)
	j.pool.queue.wake(j.line)
}

// dropClaims drops those of a host's claims that match.
func (c *Core) dropClaims(h *host, match func(*claim) bool) {
	for at := slices.IndexFunc(h.claims, match); at >= 0; at = slices.IndexFunc(h.claims, match) {
		c.dropClaim(h.claims[at])
	}
}

func anyClaim(*claim) bool { return true }

// strongestFirst returns the host's claims in the order in which they get room.
func (h *host) strongestFirst() []*claim {
	return slices.SortedStableFunc(slices.Values(h.claims), func(a, b *claim) int { return cmp.Compare(b.strength(), a.strength()) })
}

// reviewClaims drops the claims that a host can no longer meet, and spares the victims that it no longer needs.
func (c *Core) reviewClaims(h *host) {
	for cl := c.brokenClaim(h); cl != nil; cl = c.brokenClaim(h) {
		c.dropClaim(cl)
	}
	if c.spareVictims(h) {
		c.reviewClaims(h)
	}
}

func (c *Core) spareVictims(h *host) (spared bool) {
	// A driver cannot take back an eviction.
	if len(h.warned)+h.leaving == 0 || c.drive.system != "" {
		return false
	}
	victims := h.stops()
	for _, t := range h.sortedTasks() {
		if t.revocable() && t.Stop.Host != h.Spec.Name {
			victims = append(victims, t)
		}
	}
	tried := map[*job]bool{}
	for _, t := range slices.Backward(victims) {
		if !t.revocable() || t.Stop.For == "" || t.host.Agent && t.KillAt <= c.meta.Now || tried[t.job] {
			continue
		}
		unit := t.condemnedWith()
		if tried[t.job] = len(unit) > 1; canStay(unit) {
			for _, member := range unit {
				c.reprieve(member)
				spared = true
			}
		}
	}
	return spared
}

// brokenClaim lays the claims into the room to come, strongest first, and returns the first that does not fit.
func (c *Core) brokenClaim(h *host) *claim {
	if len(h.claims) == 0 {
		return nil
	}
	room := h.future(noClaim)
	for _, cl := range h.strongestFirst() {
		j := cl.job
		tooMany := j.Spec.MaxPerHost > 0 && j.perHost[h]+h.claimsOf(j) > j.Spec.MaxPerHost
		if tooMany || j.app.overclaims(h) || h.Overcommitted() || !room.Fits(j.size) || !h.pool.fleet.Eligible(j.line.shape, h.Host) || c.ruleBreaksClaims(j) {
			return cl
		}
		if !room.FitsOn(j.size, cl.Devices) {
			cl.Devices = room.Devices(j.size, nil)
			h.pool.fleet.Touch(h.Host)
			c.journal.hosts.changed(h)
		}
		room.Occupy(j.size, cl.Devices)
	}
	return nil
}

// condemnedWith returns a victim with those that can be reprieved only together with it.
func (t *task) condemnedWith() []*task {
	leader := t
	if coordinator := t.job.task(0); t.job.Spec.Coordinator && coordinator != nil && coordinator.revocable() {
		leader = coordinator
	}
	if leader.Stop.For == "" {
		return nil
	}
	return slices.DeleteFunc(leader.unit(), func(member *task) bool { return !member.revocable() || member.Stop.For == "" })
}

// canStay reports whether every claim can be met although some victims keep their room.
func canStay(unit []*task) bool {
	rooms := map[*host]*placement.Room{}
	for _, t := range unit {
		h := t.host
		if len(h.claims) == 0 {
			continue
		}
		if rooms[h] == nil {
			rooms[h] = h.future(noClaim)
		}
		rooms[h].Occupy(t.size, t.Devices)
	}
	for h, room := range rooms {
		for _, cl := range h.strongestFirst() {
			if !room.Fits(cl.job.size) {
				return false
			}
			room.Occupy(cl.job.size, room.Devices(cl.job.size, cl.Devices))
		}
	}
	return true
}

// rejudge follows a change to a job, which may make its tasks easier or harder to displace.
func (c *Core) rejudge(j *job) {
	if j.holding == 0 {
		return
	}
	for t := range j.started() {
		if t.host == nil {
			continue
		}
		t.host.killOrder = nil
		c.reconsider(t.host)
		j.pool.gain(t.host)
		if t.revocable() && t.Stop.For != "" {
			c.dropClaims(t.host, func(cl *claim) bool { return cl.Job == t.Stop.For && cl.strength() <= j.Spec.Priority })
		}
	}
}

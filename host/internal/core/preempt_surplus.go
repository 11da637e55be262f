package core

import "slices"

// spareSurplus lets off the victims that a gang can do without, since later ones have made more room than it asked for.
func (r *raid) spareSurplus(wanted int) {
	var hosts []*host
	slots, total := map[*host]int{}, 0
	recount := func(h *host) {
		if _, known := slots[h]; !known {
			hosts = append(hosts, h)
		}
		now := r.slotsOn(h)
		slots[h], total = now, total+now-slots[h]
	}
	recountFor := func(v victim, doomed bool) {
		v.doom(doomed)
		for _, t := range v {
			recount(t.host)
		}
	}
	claims := r.claims
	r.unclaim()
	for _, cl := range claims {
		recount(cl.host)
	}
	for _, v := range r.victims {
		recountFor(v, true)
	}
	for i, v := range slices.Backward(r.victims) {
		if recountFor(v, false); total >= wanted && !r.takenAlong(v, i) {
			r.victims = slices.Delete(r.victims, i, i+1)
		} else {
			recountFor(v, true)
		}
	}
	for _, h := range hosts {
		for range min(slots[h], wanted-len(r.claims)) {
			r.claim(h, h.future(r.bid.yields).Devices(r.job.size, nil))
		}
	}
}

// takenAlong reports whether a victim's coordinator is among those after it.
func (r *raid) takenAlong(v victim, at int) bool {
	j := v[0].job
	return j.Spec.Coordinator && slices.ContainsFunc(r.victims[at+1:], func(other victim) bool { return other[0].job == j && other[0].leads() })
}

func (r *raid) slotsOn(h *host) int {
	if h.Overcommitted() || !r.open(h) || !h.pool.fleet.Eligible(r.job.line.shape, h.Host) {
		return 0
	}
	return r.job.capPerHost(h, h.future(r.bid.yields).Slots(r.job.size))
}

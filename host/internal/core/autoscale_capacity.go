package core

import (
	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
)

// capacities groups the hosts of a pool that are not down by their capacity, so that a job is sized without a visit to each.
type capacities struct {
	hosts btree.Map[string, map[*host]struct{}]
}

// count enters a host if sign is 1, and withdraws it if sign is -1. It accepts nil.
func (cs *capacities) count(h *host, sign int) {
	if cs == nil || h.Down {
		return
	}
	key := h.Spec.Capacity.String()
	alike, found := cs.hosts.Get(key)
	if !found {
		alike = map[*host]struct{}{}
		cs.hosts.Set(key, alike)
	}
	if sign > 0 {
		alike[h] = struct{}{}
	} else if delete(alike, h); len(alike) == 0 {
		cs.hosts.Delete(key)
	}
}

// capacitiesFor lists the different ones of the hosts that a job may use, apart from the drafted.
func (p *pool) capacitiesFor(job *api.Job, drafted map[api.Ref]api.Object) (list []api.Resources) {
	if p.capacities == nil {
		p.capacities = &capacities{}
		for _, h := range p.hosts {
			if h != nil {
				p.capacities.count(h, 1)
			}
		}
	}
	for _, alike := range p.capacities.hosts.Scan {
		for h := range alike {
			if _, replaced := drafted[h.Spec.Ref()]; !replaced && job.Selector.Matches(h.Spec.Labels) {
				list = append(list, h.Spec.Capacity)
				break
			}
		}
	}
	return list
}

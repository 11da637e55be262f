package core

import (
	"maps"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
)

// countPlaced works out what each owner has placed, if the pool has limits.
func (p *pool) countPlaced() {
	if p.placed = nil; len(p.spec.Limits) == 0 {
		return
	}
	p.placed = map[string]api.Totals{}
	for member := range p.fleet.Hosts() {
		for _, t := range p.host(member).tasks {
			p.chargeOwner(t.job.Spec.Owner, t.Size, 1)
		}
	}
}

func (p *pool) chargeOwner(owner string, size api.Resources, n int) {
	if p.placed == nil {
		return
	}
	if addTo(p.placed, owner, size, n); n < 0 {
		p.queue.relieve(owner)
	}
}

// allowance is how many more of a job's tasks its owner's limit permits, and
// the resource that sets that number.
func (p *pool) allowance(spec *api.Job) (tasks int, resource string) {
	tasks = math.MaxInt
	if p.placed == nil {
		return tasks, ""
	}
	for name, limit := range p.limitOf(spec.Owner) {
		need := spec.Size[name]
		if need == 0 || limit == api.Unlimited {
			continue
		}
		n := int(max(0, limit-p.placed[spec.Owner][name].Quantity()) / need)
		if n < tasks || n == tasks && name < resource {
			tasks, resource = n, name
		}
	}
	return tasks, resource
}

func (p *pool) limitOf(owner string) api.Resources {
	if limit, own := p.spec.Limits[owner]; own {
		return limit
	}
	return p.spec.Limits[api.AnyOwner]
}

// limited reports whether the owner's limit, or its app's total, stops a job's next decision.
func (p *pool) limited(j *job) bool {
	allowed, _ := p.allowance(j.Spec)
	// Its claims are charged already.
	wanted := j.atOnce() - len(j.claims)
	return allowed < wanted || wanted > 0 && j.overTotal(wanted, false) != ""
}

// Usage returns, by pool, count × size over an owner's unfinished jobs.
func (c *Core) Usage(owner string) map[string]api.Totals {
	usage := make(map[string]api.Totals, len(c.usage[owner]))
	for name, totals := range c.usage[owner] {
		usage[name] = maps.Clone(totals)
	}
	return usage
}

// Unfinished reports whether a job is counted in its owner's Usage.
func (c *Core) Unfinished(name string) bool {
	j := c.jobs[name]
	return j != nil && j.Finished == 0
}

// chargeUsage adds a job to its owner's usage if sign is 1, and takes it off if sign is -1.
func (c *Core) chargeUsage(spec *api.Job, sign int) {
	byPool := c.usage[spec.Owner]
	if byPool == nil {
		byPool = map[string]api.Totals{}
		c.usage[spec.Owner] = byPool
	}
	if addTo(byPool, spec.Pool, spec.Size, sign**spec.Count); len(byPool) == 0 {
		delete(c.usage, spec.Owner)
	}
}

// addTo adds n×size to one of some totals, and drops it if that leaves nothing.
func addTo(all map[string]api.Totals, key string, size api.Resources, n int) {
	totals := all[key]
	if totals == nil {
		totals = api.Totals{}
		all[key] = totals
	}
	if totals.Add(size, n); len(totals) == 0 {
		delete(all, key)
	}
}

func sortedNames(resources api.Resources) []string { return slices.Sorted(maps.Keys(resources)) }

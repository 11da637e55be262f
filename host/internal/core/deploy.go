package core

import (
	"fmt"
	"maps"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/autoscale"
)

// Deploy returns a normalized job that has autoscale with the count and size
// that it is to be Put with. Unless its limits have changed, those are the ones it has.
func (c *Core) Deploy(given *api.Job) (*api.Job, error) {
	p := c.pool(given.Pool)
	if p == nil {
		// Put refuses it, or it is a dry run that would create the pool.
		return given, nil
	}
	scaled := autoscale.NewJob(given)
	if j := c.jobs[given.Name]; j != nil && j.pool == p {
		now := allotmentOf(j.Spec)
		scaled.Resume(now, j.flavorCounts())
		if scaled.Scaled(now.Size) && !scaled.FollowsItsSize() && (sameLimits(j.Spec, given) || j.keepsTarget(given)) {
			now.Size = scaled.Keep(now.Size)
			return withAllotment(given, now, scaled.Keep(j.Spec.Size)), nil
		}
	}
	pool := c.scalingPool(p, given)
	if len(pool.Flavors) == 0 {
		// Like any other job, it may wait for a host that is yet to come.
		pool.Hosts = []api.Resources{unlimited(given.Size)}
	}
	switch fit := autoscale.Fit(scaled, pool); fit.NoChange {
	case "":
		return withOffer(given, scaled, fit.Best), nil
	case api.NoChangeCalculatorFailed:
		return nil, api.ErrUnavailable.Errorf("autoscale: %s", fit.Reason)
	default:
		return nil, api.ErrInvalid.Errorf("autoscale: %s", fit.Reason)
	}
}

func unlimited(size api.Resources) api.Resources {
	capacity := api.Resources{}
	for name := range size {
		capacity[name] = api.Unlimited
	}
	return capacity
}

func sameLimits(old, spec *api.Job) bool {
	a, b := old.Autoscale, spec.Autoscale
	return a != nil && a.Min.Equal(b.Min) && a.Max.Equal(b.Max) && old.Exclusive == spec.Exclusive
}

// keepsTarget reports whether the job has a target that holds under a new definition.
func (j *job) keepsTarget(spec *api.Job) bool {
	if j.Scaling == nil || j.Scaling.Target == nil || j.Spec.Exclusive != spec.Exclusive {
		return false
	}
	scaled := autoscale.NewJob(spec)
	return scaled.Allows(scaled.LayoutOf(*j.Scaling.Target))
}

// allotmentOf returns a job's count, groups and advertised size.
func allotmentOf(spec *api.Job) api.Allotment {
	if a := spec.Autoscale; a != nil && a.Current != nil {
		return *a.Current
	}
	return api.Allotment{Count: *spec.Count, Groups: 1, Size: spec.Size}
}

// withAllotment returns a job with an allotment, and the size that its tasks take of a host.
func withAllotment(spec *api.Job, allotment api.Allotment, size api.Resources) *api.Job {
	job, limits := *spec, *spec.Autoscale
	job.Count, job.Size, job.Autoscale, limits.Current = new(allotment.Count), maps.Clone(size), &limits, &allotment
	return &job
}

func withOffer(spec *api.Job, scaled *autoscale.Job, offer *autoscale.Offer) *api.Job {
	return withAllotment(spec, scaled.Allotment(offer), scaled.TaskSize(offer))
}

// flavorCounts counts the placed tasks by their host's flavor.
func (j *job) flavorCounts() map[string]int {
	counts := map[string]int{}
	for t := range j.started() {
		if t.State == api.TaskPlaced {
			counts[t.host.Spec.Flavor]++
		}
	}
	return counts
}

func (p *pool) scaling() *api.AutoscaleSettings {
	if p.spec.Autoscaling == nil {
		return defaultScaling
	}
	return p.spec.Autoscaling
}

var defaultScaling = new(api.AutoscaleSettings).WithDefaults()

func (c *Core) scalingPool(p *pool, spec *api.Job) *autoscale.Pool {
	offered := &autoscale.Pool{Settings: p.scaling(), Flavors: c.flavorsOf(p), Calculator: p.supply.calculator}
	if supply := p.spec.Provisioning; supply != nil {
		offered.WholeHost, offered.Buys = supply.WholeHost, supply.Provider != ""
	}
	for _, h := range p.hosts {
		if h != nil && !h.Down && spec.Selector.Matches(h.Spec.Labels) {
			offered.Hosts = append(offered.Hosts, h.Spec.Capacity)
		}
	}
	return offered
}

// flux says what is still changing in a job, if anything is.
func (j *job) flux() string {
	switch ended := j.Status.Done + j.Status.Failed; {
	case j.Halted:
		return "its rollout has halted, because a new task failed"
	case j.Resize != nil && j.waiting() > 0:
		return fmt.Sprintf("it is being resized, and waits for room for %s", counted(j.waiting(), "task"))
	case j.Resize != nil:
		return "it is being resized"
	case j.Status.Outdated > 0:
		return fmt.Sprintf("it has yet to replace %s", counted(j.Status.Outdated, "task"))
	case ended > 0:
		return fmt.Sprintf("%d of its tasks ended for good", ended)
	}
	for t := range j.started() {
		if t.Stop != nil {
			return fmt.Sprintf("task %d has to leave its host", t.index)
		}
	}
	return ""
}

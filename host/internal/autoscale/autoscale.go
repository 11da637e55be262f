// Package autoscale decides how many tasks a job should have, and how large. It
// has no I/O and no clock: all that it asks is the pool's resource calculator.
package autoscale

import (
	"fmt"
	"math"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/sizing"
)

// Job is what a decision needs to know of a job.
type Job struct {
	Stateful, Exclusive bool
	Selector            api.Selector
	// Scales says which resources are sized. The others are zero in every Vector, and Fixed has them.
	Scales [resources]bool
	Fixed  api.Resources
	// Min and Max are the limits. Without sizes, they are zero and Unbounded.
	Min, Max Layout
	Current  Layout
	// Flavors counts the running tasks by their host's flavor, "" being none. It is empty for a new job.
	Flavors map[string]int
	// Flux says what is still changing, if anything is.
	Flux string
	// Usage sums up the samples in the window.
	Usage Summary
}

// Pool is what a job's tasks could run on.
type Pool struct {
	// Settings have their defaults filled in.
	Settings *api.AutoscaleSettings
	// WholeHost gives each task a host of its own.
	WholeHost bool
	// Buys is set if its hosts come from a provider, which sells no flavor without a price.
	Buys    bool
	Flavors []*api.Flavor
	// Hosts are the capacities of those that the job may use. In a shared pool they can hold a request too.
	Hosts []api.Resources
	// Learned is, by flavor, the amounts in which its hosts had less than the calculator predicted.
	Learned    map[string]api.Resources
	Calculator sizing.Calculator
}

// Offer is a way to run a job.
type Offer struct {
	Layout
	// Real is the lowest real size of a task.
	Real             Vector
	Fulfilment, Cost float64
	// Ceiling is what rounding must not take the size above.
	Ceiling   Vector
	WholeHost bool
	// Room, if set, is all that a host has for a task that asks for more.
	Room *Vector
}

// Decision is an offer to take, or the reason for taking none.
type Decision struct {
	NoChange api.NoChange
	Reason   string
	// Best is nil if there was no search, or it found nothing.
	Best *Offer
}

// The counts and groups that a suggestion chooses among.
var (
	leastSuggested = Layout{Count: 2, Groups: 1}
	mostSuggested  = Layout{Count: 150, Groups: 150, Size: Unbounded}
)

// Decide returns what a job should become, within its limits.
func Decide(job *Job, pool *Pool) Decision {
	if job.fixed() {
		return Decision{NoChange: api.NoChangeFixedSize, Reason: "min equals max"}
	}
	return trimmed(job, pool, decide(job, pool, job.Min, job.Max, *pool.Settings.Damping))
}

// Suggest returns what a job should become if it had no limits.
func Suggest(job *Job, pool *Pool) Decision {
	return decide(job, pool, leastSuggested, mostSuggested, *pool.Settings.Damping)
}

// Halfway is Decide, going no further than halfway to an allotment that was refused.
func Halfway(job *Job, pool *Pool, refused api.Allotment) Decision {
	now, half := job.Current, job.LayoutOf(refused)
	half.Count = now.Count + (half.Count-now.Count)/2
	for r, far := range half.Size {
		middle := float64(roundUp(r, (now.Size[r]+far)/2)) / units[r]
		half.Size[r] = min(middle, max(now.Size[r], far))
	}
	least := Layout{min(now.Count, half.Count), job.Min.Groups, now.Size.atMost(half.Size)}
	most := Layout{max(now.Count, half.Count), job.Max.Groups, now.Size.atLeast(half.Size)}
	d := decide(job, pool, least, most, *pool.Settings.Damping)
	if d.NoChange == api.NoChangeTooSimilar {
		// A step in the count alone restarts no task, so however small it is, it is worth taking.
		least.Size, most.Size = now.Size, now.Size
		d = decide(job, pool, least, most, 0)
	}
	return trimmed(job, pool, d)
}

func decide(job *Job, pool *Pool, least, most Layout, damping float64) Decision {
	if job.Flux != "" {
		return Decision{NoChange: api.NoChangeInFlux, Reason: job.Flux}
	}
	if lack := job.Usage.lack(job.Scales, pool.Settings); lack != "" {
		return Decision{NoChange: api.NoChangeTooLittleData, Reason: lack}
	}
	s := newSearch(job, pool, least, most)
	current := s.currentRealSize()
	var need Vector
	for r, name := range names {
		if job.Scales[r] {
			need[r] = job.Usage.Mean[r] / pool.Settings.Ideal[name]
		}
	}
	d := s.run(need, withOneFailure)
	if d.NoChange != "" {
		return d
	}
	if s.similar(d.Best, current, damping) {
		d.NoChange, d.Reason = api.NoChangeTooSimilar, fmt.Sprintf("the best offer is within %s of the present cost and totals", percent(damping))
	} else {
		d.Reason = job.loadWords(current, pool.Settings)
	}
	return d
}

// Fit returns what a job without a target is deployed as: the offer within its limits that best keeps its real size.
func Fit(job *Job, pool *Pool) Decision {
	s := newSearch(job, pool, job.Min, job.Max)
	if !job.fixed() {
		return trimmed(job, pool, s.run(s.currentRealSize(), withNoFailure))
	}
	if job.FollowsItsSize() {
		return s.take(Layout{job.Min.Count, job.Min.Groups, job.Current.Size}, s.currentRealSize())
	}
	return trimmed(job, pool, s.take(job.Min, s.currentRealSize()))
}

// fixed reports whether min equals max. Limits without sizes are equal in size.
func (j *Job) fixed() bool {
	return j.Min.Count == j.Max.Count && j.Min.Groups == j.Max.Groups && (j.Max.Size == Unbounded || j.Max.Size.within(j.Min.Size))
}

// similar reports whether an offer's cost and real totals are all close to the present ones.
func (s *search) similar(offer *Offer, currentReal Vector, damping float64) bool {
	near := func(offered, current float64) bool {
		change := math.Abs(offered - current)
		return change <= tolerance || change/offered < damping-tolerance
	}
	now := s.job.Current
	if s.job.LayoutOf(s.job.Allotment(offer)) == now {
		return true
	}
	for r := range resources {
		if !near(float64(offer.Count)*offer.Real[r], float64(now.Count)*currentReal[r]) {
			return false
		}
	}
	return near(offer.Cost, float64(now.Count)*now.Size.dot(s.prices))
}

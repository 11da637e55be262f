package core

import (
	"slices"

	"github.com/berth-scheduler/berth/host/internal/reservation/timeline"
)

// need is what some more tasks of a job add to its app's load. A shared package counts, once, only if withCopy is set.
func (j *job) need(resource string, tasks int, withCopy bool) amount {
	need := plusTimes(amount{}, j.Spec.Size[resource], tasks)
	switch {
	case j.Spec.Package == "":
		return need
	case j.Spec.ExclusivePackage:
		return plusTimes(need, j.app.charges.Package(j.Spec.Package)[resource], tasks)
	case withCopy:
		return plusTimes(need, j.app.charges.Package(j.Spec.Package)[resource], 1)
	}
	return need
}

// uses reports whether the job's tasks or its package take any of a resource.
func (j *job) uses(resource string) bool { return !j.need(resource, 1, true).IsZero() }

// passesTotal reports whether an app would be above its total with some more load.
func (f *figures) passesTotal(more amount) bool {
	return f.total > 0 && timeline.Of(f.total).Less(f.load().Plus(f.revocable).Plus(more))
}

// overTotal names the first resource in which some more tasks would take the job's app above its total.
func (j *job) overTotal(tasks int, withCopy bool) (resource string) {
	if j.app == nil {
		return ""
	}
	for _, f := range j.app.account {
		if f.total == 0 {
			continue
		}
		if need := j.need(f.resource, tasks, withCopy); !need.IsZero() && f.passesTotal(need) && (resource == "" || f.resource < resource) {
			resource = f.resource
		}
	}
	return resource
}

// aboveTotal reports whether the job's app, with its claims, is past its total in a resource that the job uses.
func (j *job) aboveTotal() bool {
	return j.app != nil && slices.ContainsFunc(j.app.account, func(f *figures) bool { return f.passesTotal(amount{}) && j.uses(f.resource) })
}

// startsCopyOn reports whether a task would bring its job's shared package to a host.
func (j *job) startsCopyOn(h *host) bool {
	return j.Spec.Package != "" && !j.Spec.ExclusivePackage && !h.Shares(j.size) && h.claimsOf(j) == 0
}

// unclaimed is how many tasks the job's next decision adds to the ledger.
func (j *job) unclaimed() int {
	if j.Spec.Gang {
		return j.waiting() - len(j.claims)
	}
	return 1
}

// affordsPackageOn reports whether the app's total allows for the shared package that a host would have to start.
func (j *job) affordsPackageOn(h *host) bool {
	return !j.startsCopyOn(h) || j.overTotal(j.unclaimed(), true) == ""
}

// affordsMoveTo reports whether the app's total and other apps' reserves allow for the package that a task would take along.
func (j *job) affordsMoveTo(h *host) bool {
	return !j.startsCopyOn(h) || j.overTotal(0, true) == "" && !j.encroaches(0, true)
}

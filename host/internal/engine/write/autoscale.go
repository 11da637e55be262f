package write

import (
	"context"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/core"
)

// autoscaler is who admission is told that a resize comes from. It has no more rights than a job's owner.
var autoscaler = api.User{Name: "autoscaler", Role: api.RoleUser}

// Autoscale takes the samples and makes the decisions that are due. It returns the resizes that it began.
func (w *Writer) Autoscale(ctx context.Context, meter core.Meter) (begun []*core.Proposal, err error) {
	var due []string
	_, err = w.driver.Do(ctx, func() {
		w.state.Core.SampleUsage(meter)
		due = w.state.Core.DueForAutoscaling()
	})
	for i := 0; i < len(due) && err == nil; i++ {
		var p *core.Proposal
		_, err = w.driver.Do(ctx, func() { p = w.state.Core.Autoscale(due[i]) })
		for p != nil && err == nil {
			p, err = w.resize(ctx, p, func() { begun = append(begun, p) })
		}
	}
	return begun, err
}

// resize puts a proposal through admission like any other update, so that quotas hold.
func (w *Writer) resize(ctx context.Context, p *core.Proposal, begun func()) (smaller *core.Proposal, err error) {
	r := &request{Writer: w, user: autoscaler}
	err = r.run(ctx, []item{{ref: p.Old.Ref(), edit: func(ctx context.Context, d *draft, s *step) error {
		if s.old != p.Old {
			// The decision is still due, and is made afresh.
			return nil
		}
		refusal := d.admit(ctx, s, p.Spec, p.Old)
		s.then = func() {
			var resized bool
			if resized, smaller = w.state.Core.Resize(p, refusal); resized {
				begun()
			}
		}
		return nil
	}}})
	return smaller, err
}

func autoscaled(object api.Object) bool {
	job, ok := object.(*api.Job)
	return ok && job.Autoscale != nil
}

// deploy gives an autoscaled job its count and size, for admission to judge.
func (d *draft) deploy(ctx context.Context, object api.Object) (_ api.Object, refusal error) {
	if !autoscaled(object) {
		return object, nil
	}
	var drafted map[api.Ref]api.Object
	if d.dryRun {
		drafted = d.objects
	}
	if err := d.do(ctx, func() { object, refusal = d.state.Core.Deploy(object.(*api.Job), drafted) }); err != nil {
		return nil, err
	}
	return object, refusal
}

// untilDeploy counts the items that can be judged together. The core deploys a
// job by its pool and flavors, so all that comes before the job is committed first.
// A dry run commits nothing, and shows the core its draft.
func (r *request) untilDeploy(items []*item) int {
	if at := slices.IndexFunc(items[1:], func(it *item) bool { return autoscaled(it.object) }); at >= 0 && !r.dryRun {
		return at + 1
	}
	return len(items)
}

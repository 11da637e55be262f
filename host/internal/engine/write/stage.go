package write

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/access"
	"github.com/berth-scheduler/berth/host/internal/engine/catalog"
	"github.com/berth-scheduler/berth/host/internal/gate"
)

// step is one judgement of an item, and what the loop is to do about it.
type step struct {
	item *item
	outcome
	// old and pool are what the judgement rests on; pool only for a user's job.
	old, pool api.Object

	put     api.Object
	remove  bool
	catalog *catalog.Change
}

func (s *step) reachesCore() bool { return s.put != nil || s.remove }

// stage judges an item, and does all its slow work.
func (d *draft) stage(ctx context.Context, it *item) step {
	s := step{item: it, old: d.lookup(it.ref)}
	switch {
	case it.edit != nil:
		s.err = it.edit(ctx, d, &s)
	case it.object == nil:
		s.err = d.stageDelete(ctx, &s)
	default:
		s.err = d.stagePut(ctx, &s)
	}
	return s
}

func (d *draft) stagePut(ctx context.Context, s *step) error {
	object := d.complete(s.item.object, s.old)
	if err := access.Own(d.user, s.old, object); err != nil {
		return err
	}
	if s.change = changeOf(s.old, object); s.change == api.Unchanged {
		if s.item.ref.Kind == api.KindStrategy {
			s.warnings = d.strategies.Behind(s.item.ref.Name)
		}
		return nil
	}
	if err := d.checkPriority(s, object); err != nil {
		return err
	}
	if err := d.admit(ctx, s, object, s.old); err != nil {
		return err
	}
	switch spec := object.(type) {
	case *api.Strategy:
		d.upload(spec, s.item.module)
		return d.edit(s, func(e *catalog.Edit) error { return e.PutStrategy(ctx, spec) })
	case *api.Pool:
		s.put = spec
		return d.edit(s, func(e *catalog.Edit) error { return e.PutPool(ctx, spec.Name, s.item.object.(*api.Pool).Strategies) })
	}
	s.put = object
	return nil
}

func (d *draft) stageDelete(ctx context.Context, s *step) error {
	ref := s.item.ref
	if s.old == nil {
		return notFound(ref)
	}
	if err := access.Own(d.user, s.old); err != nil {
		return err
	}
	if err := d.admit(ctx, s, nil, s.old); err != nil {
		return err
	}
	s.change, s.remove = api.Deleted, ref.Kind != api.KindStrategy
	switch ref.Kind {
	case api.KindStrategy:
		return d.edit(s, func(e *catalog.Edit) error { return e.DeleteStrategy(ref.Name) })
	case api.KindPool:
		return d.edit(s, func(e *catalog.Edit) error { e.DeletePool(ref.Name); return nil })
	}
	return nil
}

func notFound(ref api.Ref) error { return api.ErrNotFound.Errorf("there is no %s", ref.Describe()) }

// complete fills in the defaults that depend on the state. It leaves the given
// object as it is, because that may be judged again.
func (d *draft) complete(object, old api.Object) api.Object {
	switch given := object.(type) {
	case *api.Job:
		if given.Owner != "" {
			return given
		}
		job := *given
		job.Owner = d.user.Name
		if old, ok := old.(*api.Job); ok {
			job.Owner = old.Owner
		}
		return &job
	case *api.Pool:
		pool := *given
		pool.Strategies = d.strategies.Names(pool.Name)
		maps.Copy(pool.Strategies, given.Strategies)
		return &pool
	case *api.Strategy:
		strategy := *given
		if old, ok := old.(*api.Strategy); ok && old.SHA256 == given.SHA256 && old.Builtin == given.Builtin {
			strategy.Role = cmp.Or(given.Role, old.Role)
		}
		return &strategy
	}
	return object
}

func changeOf(old, object api.Object) api.Change {
	switch {
	case old == nil:
		return api.Created
	case reflect.DeepEqual(old, object):
		return api.Unchanged
	}
	return api.Updated
}

func (d *draft) checkPriority(s *step, object api.Object) error {
	job, ok := object.(*api.Job)
	if !ok || d.user.Role == api.RoleAdmin {
		return nil
	}
	if s.pool = d.lookup(poolRef(job.Pool)); s.pool == nil {
		return notFound(poolRef(job.Pool))
	}
	return access.Priority(d.user, job, s.pool.(*api.Pool))
}

// admit asks the admission gate about a write: a deletion if object is nil.
func (d *draft) admit(ctx context.Context, s *step, object, old api.Object) error {
	if d.usage == nil {
		return nil
	}
	if d.observe.Admission != nil {
		defer func(start time.Time) { d.observe.Admission(time.Since(start)) }(time.Now())
	}
	input := gate.AdmissionInput{Operation: gate.Update, Object: object, Old: old, User: d.user, Now: d.driver.Now()}
	switch {
	case old == nil:
		input.Operation = gate.Create
	case object == nil:
		input.Operation, input.Object = gate.Delete, old
	}
	input.Kind = input.Object.Ref().Kind
	if job, ok := input.Object.(*api.Job); ok {
		// Usage is over the owner's other jobs.
		d.charge(old, -1)
		defer d.charge(old, 1)
		input.Usage, input.OldFinished = d.usage[job.Owner], old != nil && !d.counted[job.Name]
	}
	verdict := d.policy.Admit(ctx, &input)
	s.warnings = append(s.warnings, verdict.Warn...)
	return access.Enforce(verdict)
}

func (d *draft) upload(spec *api.Strategy, module []byte) {
	if module != nil {
		d.state.Catalog.Upload(spec.SHA256, module)
	}
}

// edit prepares a step's change to the catalog.
func (d *draft) edit(s *step, change func(*catalog.Edit) error) error {
	e := d.state.Catalog.Edit(d.strategies, d.policy.Set, d.user, d.dryRun)
	err := change(e)
	s.catalog, s.warnings = &e.Change, append(s.warnings, e.Warnings...)
	return err
}

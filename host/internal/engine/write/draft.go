package write

import (
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/catalog"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
)

// draft is the state as it will be if the core takes each step so far.
type draft struct {
	*request
	policy     *state.Policy
	strategies *catalog.Snapshot
	// objects has nil for those that do not exist.
	objects map[api.Ref]api.Object
	// usage is by owner and then by pool, and counted names the jobs in it.
	// Both are nil while admission has no rules.
	usage   map[string]map[string]api.Totals
	counted map[string]bool
}

func newDraft(r *request, items int) *draft {
	return &draft{request: r, objects: make(map[api.Ref]api.Object, items)}
}

// read runs on the loop. It adds the owners of the jobs that exist to those given.
func (d *draft) read(items []*item, owners []string) []string {
	core := d.state.Core
	d.policy, d.strategies = d.state.Policy, d.state.Strategies
	if d.policy.Has(api.GateAdmission) {
		d.usage, d.counted = map[string]map[string]api.Totals{}, map[string]bool{}
	}
	for _, it := range items {
		old := core.Lookup(it.ref)
		d.objects[it.ref] = old
		if job, ok := it.object.(*api.Job); ok && d.user.Role != api.RoleAdmin {
			d.objects[poolRef(job.Pool)] = core.Lookup(poolRef(job.Pool))
		}
		if job, ok := old.(*api.Job); ok {
			owners = appendNew(owners, job.Owner)
			if d.counted != nil {
				d.counted[job.Name] = core.Unfinished(job.Name)
			}
		}
	}
	for _, owner := range owners {
		if _, have := d.usage[owner]; !have && d.usage != nil {
			d.usage[owner] = core.Usage(owner)
		}
	}
	return owners
}

func poolRef(name string) api.Ref { return api.Ref{Kind: api.KindPool, Name: name} }

func (d *draft) lookup(ref api.Ref) api.Object {
	if ref.Kind == api.KindStrategy {
		return d.strategies.Strategy(ref.Name)
	}
	return d.objects[ref]
}

// assume takes a step for done.
func (d *draft) assume(s *step) {
	if s.err != nil {
		return
	}
	if s.catalog != nil {
		d.strategies = s.catalog.To
	}
	if !s.reachesCore() {
		return
	}
	d.objects[s.item.ref] = s.put
	if d.usage != nil && s.item.ref.Kind == api.KindJob {
		d.charge(s.old, -1)
		d.counted[s.item.ref.Name] = s.put != nil
		d.charge(s.put, 1)
	}
}

// charge adds a job to its owner's usage, or takes it off, if it is one that counts.
func (d *draft) charge(object api.Object, sign int) {
	job, ok := object.(*api.Job)
	if !ok || !d.counted[job.Name] {
		return
	}
	if d.usage[job.Owner] == nil {
		d.usage[job.Owner] = map[string]api.Totals{}
	}
	Charge(d.usage[job.Owner], job, sign)
}

// Charge adds a job to its owner's usage by pool, or with a sign of -1 takes it off.
func Charge(usage map[string]api.Totals, job *api.Job, sign int) {
	if usage[job.Pool] == nil {
		usage[job.Pool] = api.Totals{}
	}
	if usage[job.Pool].Add(job.Size, sign**job.Count); len(usage[job.Pool]) == 0 {
		delete(usage, job.Pool)
	}
}

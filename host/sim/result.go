package sim

import (
	"context"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// Result is how things stand at the end.
type Result struct {
	Summary Summary `json:"summary"`
	// Tasks has the finished ones too, but not those of deleted jobs.
	Tasks   []*api.Task  `json:"tasks"`
	Hosts   []*api.Host  `json:"hosts"`
	Refused []api.Result `json:"refused"`
	// Warned are the accepted writes that a policy warned of.
	Warned []api.Result `json:"warned,omitempty"`
}

// Summary counts a Result.
type Summary struct {
	Tasks       int `json:"tasks"`
	Placed      int `json:"placed"`
	Pending     int `json:"pending"`
	Done        int `json:"done"`
	Failed      int `json:"failed"`
	Preemptions int `json:"preemptions"`
	// Allocated is the share of each resource's capacity that is taken, from 0 to 1. An unlimited one has none.
	Allocated      map[string]float64 `json:"allocated"`
	StrategyFaults uint64             `json:"strategy_faults"`
	// Strategies are those that placed a task, in the order of their first.
	Strategies []Decider `json:"strategies"`
	// End is the last instant, and Elapsed the time since Start.
	End     api.Time     `json:"end"`
	Elapsed api.Duration `json:"elapsed"`
}

// Decider is a scorer with the number of placements that it decided.
type Decider struct {
	Name   string `json:"name"`
	Digest string `json:"digest,omitempty"`
	// Fallback is the built-in, standing in for a faulty strategy.
	Fallback   bool `json:"fallback,omitempty"`
	Placements int  `json:"placements"`
}

// tally collects what the final state does not show.
type tally struct {
	refused, warned []api.Result
	deciders        []Decider
	lastAllocation  uint64
}

func (t *tally) written(result api.Result) {
	if !result.OK {
		t.refused = append(t.refused, result)
	} else if len(result.Warnings) > 0 {
		result.Reasons = []string{}
		t.warned = append(t.warned, result)
	}
}

func (t *tally) placed(batch *record.Batch) {
	for _, entry := range batch.Tasks {
		task := entry.Value
		if task == nil || task.Allocation <= t.lastAllocation {
			continue
		}
		t.lastAllocation = task.Allocation
		who := task.Choice.Decider
		i := slices.IndexFunc(t.deciders, func(d Decider) bool {
			return d.Name == who.Name && d.Digest == who.Digest && d.Fallback == who.Fallback
		})
		if i < 0 {
			i, t.deciders = len(t.deciders), append(t.deciders, Decider{Name: who.Name, Digest: who.Digest, Fallback: who.Fallback})
		}
		t.deciders[i].Placements++
	}
}

func (s *simulation) result(ctx context.Context) (_ *Result, err error) {
	r := &Result{Refused: append([]api.Result{}, s.tally.refused...), Warned: s.tally.warned, Summary: Summary{
		StrategyFaults: s.state.Catalog.Faults(), Strategies: append([]Decider{}, s.tally.deciders...),
		End: s.now(), Elapsed: api.Duration(s.now() - Start),
	}}
	if r.Tasks, err = all(ctx, s.view.Tasks); err != nil {
		return nil, err
	}
	if r.Hosts, err = all(ctx, s.view.Hosts); err != nil {
		return nil, err
	}
	r.Summary.count(r.Tasks)
	r.Summary.Allocated = allocatedShares(r.Hosts)
	return r, nil
}

func all[T any](ctx context.Context, list func(api.Query) (api.Page[T], error)) ([]T, error) {
	items := []T{}
	page := func(ctx context.Context, q api.Query) (api.Page[T], error) {
		if err := ctx.Err(); err != nil {
			return api.Page[T]{}, err
		}
		return list(q)
	}
	for item, err := range api.All(ctx, page, api.Query{Limit: api.MaxPage}) {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

func (s *Summary) count(tasks []*api.Task) {
	states := map[api.TaskState]int{}
	for _, task := range tasks {
		states[task.State]++
		s.Preemptions += task.Preemptions
	}
	s.Tasks, s.Placed, s.Pending = len(tasks), states[api.TaskPlaced], states[api.TaskPending]
	s.Done, s.Failed = states[api.TaskDone], states[api.TaskFailed]
}

func allocatedShares(hosts []*api.Host) map[string]float64 {
	capacity, allocated := api.Totals{}, api.Totals{}
	for _, host := range hosts {
		capacity.Add(host.Capacity, 1)
		allocated.Add(host.Status.Allocated, 1)
	}
	shares := map[string]float64{}
	for resource, total := range capacity {
		if whole := total.Float(); !math.IsInf(whole, 1) {
			shares[resource] = allocated[resource].Float() / whole
		}
	}
	return shares
}

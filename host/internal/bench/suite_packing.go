package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/importer"
	"github.com/berth-scheduler/berth/host/sim"
	"github.com/berth-scheduler/berth/sdk"
)

// The paper's fill, and the first of its ten seeds.
const (
	fillPercent = 130
	firstSeed   = 42
)

func init() {
	register("packing", "GPUs allocated on each openb list at 130% demand, scorers as WASM", packing)
}

func packing(ctx context.Context, l *lab) (figures []figure, err error) {
	dir, err := l.openb()
	if err != nil {
		return nil, err
	}
	lists, err := dir.podLists()
	if err != nil {
		return nil, err
	}
	published, err := dir.published()
	if err != nil {
		return nil, err
	}
	for _, match := range []struct{ scorer, rival string }{{"pack", "FGD"}, {"best-fit", "BestFit"}} {
		for _, list := range lists {
			f, err := meanPacking(ctx, l, dir, list, match.scorer)
			if err != nil {
				return figures, fmt.Errorf("%s on %s: %w", match.scorer, list, err)
			}
			if rival, ok := published[paperRun{list, match.rival}]; ok {
				f.note = fmt.Sprintf("published %s %.2f (%+.2f); %s", match.rival, rival, f.value-rival, f.note)
				if match.scorer == "pack" {
					f.target = packingTarget(list, rival)
				}
			}
			figures = append(figures, f)
		}
	}
	return figures, nil
}

func packingTarget(list string, fgd float64) *target {
	if list == defaultList {
		return atLeast(96)
	}
	return atLeast(fgd + 0.4)
}

func meanPacking(ctx context.Context, l *lab, dir openb, list, scorer string) (figure, error) {
	_, module, err := l.build(ctx, scorer, api.RuntimeWASM)
	if err != nil {
		return figure{}, err
	}
	percents := make([]float64, l.rounds(10))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range percents {
		group.Go(func() error {
			trace, err := dir.read(gpuNodes, list, importer.OpenBOptions{Fill: fillPercent / 100.0, Seed: int64(firstSeed + i)})
			if err == nil {
				percents[i], err = simulateFill(ctx, l, trace, &api.Strategy{Name: scorer + "-wasm", Module: module})
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return figure{}, err
	}
	note := fmt.Sprintf("seeds give %.2f to %.2f", slices.Min(percents), slices.Max(percents))
	return figure{name: list + ", " + scorer, value: mean(percents), unit: "%", note: note}, nil
}

// simulateFill ends with the last arrival. Nothing leaves, so a job that waits is as good as dropped.
func simulateFill(ctx context.Context, l *lab, trace importer.Trace, scorer *api.Strategy) (float64, error) {
	result, err := sim.Run(ctx, trace.Entries, sim.Options{
		Strategies: []api.UseStrategy{{Slot: api.Slot{Role: sdk.RoleScorer}, Strategy: scorer}},
		Until:      new(trace.Entries[len(trace.Entries)-1].At),
		CacheDir:   l.cacheDir(),
	})
	if err != nil {
		return 0, err
	}
	if deciders := result.Summary.Strategies; len(deciders) != 1 || deciders[0].Name != scorer.Name || deciders[0].Fallback {
		return 0, fmt.Errorf("the module did not make every decision: %+v", deciders)
	}
	if len(result.Refused) > 0 {
		return 0, fmt.Errorf("%s was refused: %s", result.Refused[0].Describe(), result.Refused[0].Reasons)
	}
	placed := map[string]bool{}
	for _, task := range result.Tasks {
		placed[task.Job] = task.State == api.TaskPlaced
	}
	return allocatedAtFill(split(trace), placed)
}

// allocatedAtFill is the paper's figure: the percentage of GPUs allocated,
// averaged over the arrivals after which the demand so far rounds to the fill.
func allocatedAtFill(w workload, placed map[string]bool) (float64, error) {
	gpus := float64(w.gpus())
	var arrived, granted float64
	var percents []float64
	for _, job := range w.jobs {
		demand := float64(job.Size[api.GPU])
		if arrived += demand; placed[job.Name] {
			granted += demand
		}
		if math.Round(100*arrived/gpus) == fillPercent {
			percents = append(percents, 100*granted/gpus)
		}
	}
	if len(percents) == 0 {
		return 0, fmt.Errorf("the demand never rounds to %d%%: the cluster is too small", fillPercent)
	}
	return mean(percents), nil
}

func mean(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum / float64(len(values))
}

package main

import (
	"context"
	"fmt"

	"github.com/berth-scheduler/berth/host/api"
)

func init() {
	register("core", "placements on one core, as 5,000 mixed hosts fill with openb's shapes", repeatedShapes)
	register("unique", "the same fill, with no two jobs alike", uniqueShapes)
	register("scale", "the same fill on ten times the hosts, best-fit as WASM", scale)
}

// A lineUp is a scorer with its targets in each runtime, which may be nil.
type lineUp struct {
	scorer                       string
	compiled, wasmRatio, process *target
}

func repeatedShapes(ctx context.Context, l *lab) ([]figure, error) {
	w, err := l.openbFleet(fleetSize)
	if err != nil {
		return nil, err
	}
	return compareRuntimes(ctx, l, w, l.rounds(7),
		lineUp{scorer: "best-fit", compiled: atLeast(100_000), wasmRatio: atLeast(0.7), process: atLeast(5000)},
		lineUp{scorer: "pack"})
}

func uniqueShapes(ctx context.Context, l *lab) ([]figure, error) {
	w, err := l.openbFleet(fleetSize)
	if err != nil {
		return nil, err
	}
	return compareRuntimes(ctx, l, w.noTwoJobsAlike(), l.rounds(3), lineUp{scorer: "best-fit"}, lineUp{scorer: "pack"})
}

// noTwoJobsAlike adds a few bytes to each job's memory, which is whole MiB.
func (w workload) noTwoJobsAlike() workload {
	jobs := make([]*api.Job, len(w.jobs))
	for i, job := range w.jobs {
		jobs[i] = normal(job)
		jobs[i].Size[api.Memory] += api.Quantity(i+1) * api.One
	}
	return workload{w.hosts, jobs}
}

func compareRuntimes(ctx context.Context, l *lab, w workload, rounds int, lineUps ...lineUp) (figures []figure, err error) {
	for _, u := range lineUps {
		results, err := contest(rounds,
			l.fill(ctx, w, u.scorer, api.RuntimeBuiltin, nil),
			l.fill(ctx, w, u.scorer, api.RuntimeWASM, nil),
			l.fill(ctx, w, u.scorer, api.RuntimeProcess, nil))
		if err != nil {
			return figures, err
		}
		compiled, wasm, process := results[0], results[1], results[2]
		if placed := compiled[0].done; wasm[0].done != placed || process[0].done != placed {
			return figures, fmt.Errorf("%s placed %d compiled in, %d as WASM and %d as a process", u.scorer, placed, wasm[0].done, process[0].done)
		}
		figures = append(figures,
			figure{name: u.scorer + ", placed", value: float64(compiled[0].done), unit: "jobs", note: "of " + digits(float64(len(w.jobs)))},
			medianOf(u.scorer+", compiled in", compiled.rates(cpuTime), "/s", u.compiled),
			medianOf(u.scorer+", WASM", wasm.rates(cpuTime), "/s", nil),
			medianOf(u.scorer+", WASM over compiled in", wasm.over(compiled, cpuTime), "x", u.wasmRatio),
			medianOf(u.scorer+", process (wall clock)", process.rates(wallTime), "/s", u.process),
			medianOf(u.scorer+", process over compiled in", process.over(compiled, wallTime), "x", nil))
	}
	return figures, nil
}

func scale(ctx context.Context, l *lab) ([]figure, error) {
	var contenders []func() (sample, error)
	for _, hosts := range []int{1000, 10_000} {
		w, err := l.openbFleet(hosts)
		if err != nil {
			return nil, err
		}
		contenders = append(contenders, l.fill(ctx, w, "best-fit", api.RuntimeWASM, nil))
	}
	results, err := contest(l.rounds(5), contenders...)
	if err != nil {
		return nil, err
	}
	return []figure{
		medianOf("1,000 hosts", results[0].rates(cpuTime), "/s", nil),
		medianOf("10,000 hosts", results[1].rates(cpuTime), "/s", nil),
		medianOf("time per placement, 10,000 over 1,000", results[0].over(results[1], cpuTime), "x", atMost(2)),
	}, nil
}

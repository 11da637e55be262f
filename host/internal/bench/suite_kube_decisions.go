package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/internal/plane"
)

func init() {
	register("kube-decisions", "the core with a WASM scorer on one core, over kube-scheduler's algorithm on all, each scoring all of 5,000 hosts", kubeDecisions)
}

// kubeDecisions gives kube-scheduler only the first pods of the fill, when every node is still feasible and so is scored.
func kubeDecisions(ctx context.Context, l *lab) ([]figure, error) {
	k, err := startKubeLab(ctx)
	if err != nil {
		return nil, err
	}
	defer k.Stop()
	w := wholeGPUFleet()
	entrants, err := l.decisionEntrants(w)
	if err != nil {
		return nil, err
	}
	if err := k.addNodes(ctx, len(w.hosts), func(i int) *v1.Node { return plane.Node(w.hosts[i].Name, kubeResources(w.hosts[i].Capacity)) }); err != nil {
		return nil, err
	}
	const pods = 500
	contenders := []func() (sample, error){func() (sample, error) { return k.timeAlgorithm(ctx, w.jobs[:pods]) }}
	for _, e := range entrants {
		contenders = append(contenders, l.fill(ctx, e.workload, e.scorer, api.RuntimeWASM, nil))
	}
	results, err := contest(l.rounds(3), contenders...)
	if err != nil {
		return nil, err
	}
	theirs := results[0]
	figures := []figure{
		medianOf("kube-scheduler's algorithm", theirs.rates(wallTime), "/s", nil),
		medianOf("  its time a pod", millisecondsEach(theirs, wallTime), "ms", nil),
		medianOf("  CPU a pod, binding included", millisecondsEach(theirs, cpuTime), "ms", nil),
	}
	for i, e := range entrants {
		ours := results[i+1]
		figures = append(figures,
			medianOf(e.name, ours.rates(wallTime), "/s", nil),
			medianOf("  over kube-scheduler", ours.over(theirs, wallTime), "x", atLeast(e.times)))
	}
	return figures, nil
}

// A decisionEntrant should decide some times as fast as kube-scheduler.
type decisionEntrant struct {
	name, scorer string
	workload
	times float64
}

// decisionEntrants adds openb's fleet, if DATA has it. Its fractions of GPUs are beyond kube-scheduler.
func (l *lab) decisionEntrants(w workload) ([]decisionEntrant, error) {
	on := func(suffix string, w workload) []decisionEntrant {
		unlike := w.noTwoJobsAlike()
		return []decisionEntrant{
			{"best-fit" + suffix, "best-fit", w, 1000}, {"pack" + suffix, "pack", w, 1000 / 4},
			{"best-fit, no two jobs alike" + suffix, "best-fit", unlike, 20}, {"pack, no two jobs alike" + suffix, "pack", unlike, 20 / 4},
		}
	}
	traced, err := l.openbFleet(fleetSize)
	if errors.Is(err, errLacking) {
		return on("", w), nil
	}
	return append(on("", w), on(", openb", traced)...), err
}

// wholeGPUFleet is hosts of four sizes, and jobs of 120 shapes that ask for all their cores. Each job fits each empty host.
func wholeGPUFleet() (w workload) {
	random := rand.New(rand.NewPCG(1, 1))
	var left api.Quantity
	for i := range fleetSize {
		scale := api.Quantity(1) << (i % 4)
		capacity := api.Resources{api.CPU: 16 * scale * api.One, api.Memory: 64 * scale * api.Gi, api.GPU: scale * api.One}
		w.hosts, left = append(w.hosts, normal(&api.Host{Name: fmt.Sprint("host-", i), Capacity: capacity})), left+capacity[api.CPU]
	}
	for left > 0 {
		size := api.Resources{
			api.CPU: api.Quantity(1+random.IntN(15)) * api.One, api.Memory: api.Quantity(1+random.IntN(4)) * 12 * api.Gi, api.GPU: api.Quantity(random.IntN(2)) * api.One,
		}
		w.jobs, left = append(w.jobs, normal(&api.Job{Name: fmt.Sprint("job-", len(w.jobs)), Size: size})), left-size[api.CPU]
	}
	return w
}

func kubeResources(r api.Resources) string {
	return fmt.Sprintf("cpu=%d,memory=%d,nvidia.com/gpu=%d", r[api.CPU]/api.One, r[api.Memory]/api.One, r[api.GPU]/api.One)
}

// timeAlgorithm takes kube-scheduler's own word for the time that it spent choosing nodes, after the warm-up.
func (k kubeLab) timeAlgorithm(ctx context.Context, jobs []*api.Job) (sample, error) {
	pod := func(i int) *v1.Pod {
		return plane.Pod(jobs[i].Name, v1.DefaultSchedulerName, kubeResources(jobs[i].Size))
	}
	return k.withBacklog(ctx, len(jobs), pod, func(b *backlog) (sample, error) {
		scheduler, err := k.StartScheduler(plane.EveryNode)
		if err != nil {
			return sample{}, err
		}
		defer scheduler.Kill()
		var efforts [2]plane.Effort
		for i, bound := range []int{b.warmUp(), b.pods} {
			if err := b.awaitBound(bound); err != nil {
				return sample{}, errors.Join(err, scheduler.Err())
			}
			if efforts[i], err = scheduler.Effort(ctx); err != nil {
				return sample{}, err
			}
		}
		before, after := efforts[0], efforts[1]
		if after.Decisions == before.Decisions {
			return sample{}, errors.New("kube-scheduler had decided all pods before the first were bound")
		}
		return sample{after.Decisions - before.Decisions, after.Algorithm - before.Algorithm, after.CPU - before.CPU}, nil
	})
}

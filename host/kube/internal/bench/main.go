// Command bench runs kube-scheduler and berth kube on one API server, one after the
// other, and prints their figures beside the targets. Run it with make bench-kube.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"text/tabwriter"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/host/kube/internal/plane"
)

// scale is a size of cluster with its targets, as multiples of kube-scheduler's figures. Zero is none.
type scale struct {
	nodes      int
	speed, cpu float64
}

func main() {
	quick := flag.Bool("quick", false, "one round with a fifth of the pods, on the smaller cluster only")
	flag.Parse()
	b, scales := &bench{pods: 5000, rounds: 3}, []scale{{500, 2.5, 0}, {5000, 3.5, 0.2}}
	if *quick {
		b.pods, b.rounds, scales = 1000, 1, scales[:1]
	}
	if err := b.run(scales); err != nil {
		fmt.Fprintln(os.Stderr, "bench-kube:", err)
		os.Exit(1)
	}
}

func (b *bench) run(scales []scale) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := plane.Missing(); err != nil {
		return err
	}
	if b.Plane, err = plane.Start(ctx, "deploy/kubernetes/rbac.yaml"); err != nil {
		return err
	}
	defer b.Stop()
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "NODES\tSCHEDULER\tPODS/S\tCPU MS/POD\tAGAINST KUBE-SCHEDULER")
	for _, s := range scales {
		theirs, ours, ceiling, err := b.compare(ctx, s.nodes)
		if err != nil {
			return err
		}
		speed, cpu := ours.rate/theirs.rate, ours.cpu/theirs.cpu
		verdict := fmt.Sprintf("%.2f× the pods%s, %.2f× the CPU%s", speed, against(s.speed, speed >= s.speed), cpu, against(s.cpu, cpu <= s.cpu))
		fmt.Fprintf(table, "%d\tkube-scheduler\t%.0f\t%.2f\t\n", s.nodes, theirs.rate, theirs.cpu)
		fmt.Fprintf(table, "%d\tberth kube\t%.0f\t%.2f\t%s\n", s.nodes, ours.rate, ours.cpu, verdict)
		fmt.Fprintf(table, "%d\tceiling: binds only\t%.0f\t\t%.2f× the pods\n", s.nodes, ceiling.rate, ceiling.rate/theirs.rate)
	}
	return nil
}

func against(target float64, met bool) string {
	switch {
	case target == 0:
		return ""
	case met:
		return fmt.Sprintf(" (target %g: met)", target)
	}
	return fmt.Sprintf(" (target %g: MISSED)", target)
}

// compare returns medians. The contenders take turns, since a machine's speed drifts.
func (b *bench) compare(ctx context.Context, nodes int) (theirs, ours, ceiling figures, err error) {
	if err = b.grow(ctx, nodes); err != nil {
		return
	}
	contenders := []func() (figures, error){
		func() (figures, error) { return b.measure(ctx, v1.DefaultSchedulerName, b.StartScheduler) },
		func() (figures, error) { return b.measure(ctx, "berth", b.startBerth) },
		func() (figures, error) { return b.ceiling(ctx) },
	}
	var runs [3][]figures
	for round := range b.rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			f, err := contenders[i]()
			if err != nil {
				return theirs, ours, ceiling, err
			}
			runs[i] = append(runs[i], f)
		}
		fmt.Fprintf(os.Stderr, "%d nodes, round %d of %d, pods/s: kube-scheduler %.0f, berth kube %.0f, ceiling %.0f\n",
			nodes, round+1, b.rounds, runs[0][round].rate, runs[1][round].rate, runs[2][round].rate)
	}
	return median(runs[0]), median(runs[1]), median(runs[2]), nil
}

func median(runs []figures) figures {
	var rates, cpus []float64
	for _, f := range runs {
		rates, cpus = append(rates, f.rate), append(cpus, f.cpu)
	}
	slices.Sort(rates)
	slices.Sort(cpus)
	return figures{rates[len(runs)/2], cpus[len(runs)/2]}
}

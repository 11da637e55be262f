package main

import (
	"context"
	"fmt"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate"
)

const ownZoneOnly = `package berth.placement

deny contains "the host is in another zone" if input.host.labels.zone != input.job.labels.zone
`

const zones = 10

func init() {
	register("admission", "one job through the shipped policy library, every rule turned on", admission)
	register("placement-policy", "the core's fill under Rego that rules out 90% of 5,000 hosts, best-fit as WASM", placementPolicy)
}

func admission(ctx context.Context, l *lab) ([]figure, error) {
	return goBenchmark{"host/internal/gate", "^BenchmarkAdmitWithLibrary$", "1s", l.rounds(5)}.quote(ctx,
		quote{"AdmitWithLibrary", "µs/job", "admission", "µs", atMost(100)})
}

func placementPolicy(ctx context.Context, l *lab) (figures []figure, err error) {
	policy, err := gate.Compile(api.PolicySet{Modules: map[string]string{"zones.rego": ownZoneOnly}}, gate.Options{Log: gate.NewLog()})
	if err != nil {
		return nil, err
	}
	for _, variant := range []struct {
		name     string
		jobZones int
	}{{"jobs of one zone", 1}, {"jobs of all ten zones", zones}} {
		w, err := l.openbFleet(fleetSize)
		if err != nil {
			return nil, err
		}
		w = zoned(w, variant.jobZones)
		results, err := contest(l.rounds(7),
			l.fill(ctx, w, "best-fit", api.RuntimeWASM, nil),
			l.fill(ctx, w, "best-fit", api.RuntimeWASM, policy.Placement()))
		if err != nil {
			return figures, err
		}
		free, gated := results[0], results[1]
		figures = append(figures,
			medianOf(variant.name+", no policy", free.rates(cpuTime), "/s", nil),
			medianOf(variant.name+", with the policy", gated.rates(cpuTime), "/s", nil),
			medianOf(variant.name+", with over without", gated.over(free, cpuTime), "x", atLeast(0.5)))
	}
	return figures, nil
}

// zoned deals the hosts into all zones, and into the first few as many jobs as fill those.
func zoned(w workload, jobZones int) workload {
	for i, host := range w.hosts {
		host.Labels["zone"] = fmt.Sprint(i % zones)
	}
	w.jobs = w.jobs[:len(w.jobs)*jobZones/zones]
	for i, job := range w.jobs {
		job.Labels["zone"] = fmt.Sprint(i % jobZones)
	}
	return w
}

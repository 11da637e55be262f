package main

import (
	"context"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/sdk"
)

func strategyTrials() []trial {
	slot, one := api.Slot{Role: sdk.RoleScorer}, small("one", 1)
	use := func(name string, shadow bool) act {
		return asking(func(ctx context.Context, b berth) (api.Swap, error) {
			return b.UseStrategy(ctx, api.UseStrategy{Slot: slot, Name: name, Shadow: shadow})
		})
	}
	swap := use("spread", false).typed("strategy", "use", "scorer", "spread")
	swap.apply = []api.Object{scoredBy("spread")}
	back := applying(scoredBy(wasmScorer)).aside()
	unshadow := act{call: func(ctx context.Context, b berth) error { return b.Unshadow(ctx, slot) }}
	rollback := asking(func(ctx context.Context, b berth) (api.Swap, error) { return b.Rollback(ctx, slot) })
	return []trial{
		repeated("swap the scorer", 0, func(int) []act { return []act{swap, back} }),
		repeated("roll back to the WASM scorer", 0, func(int) []act { return []act{swap.aside(), rollback.typed("strategy", "rollback", "scorer")} }),
		repeated("submit the first job after a swap", 1, func(int) []act {
			return []act{swap.aside(), back, applying(one), deleting(one).aside()}
		}).overFleet(3),
		submitting("submit a job under a shadow", one).between(use("spread", true), unshadow),
	}
}

const policyFile = "rules.rego"

const admissionPolicyText = `package berth.admission

deny contains "the owner is over its quota" if {
	input.kind == "Job"
	input.usage.cpu + input.object.count * input.object.size.cpu > 1e9
}
`

// placementPolicyText reads a label that tells a tenth as many kinds of host apart as there are hosts.
const placementPolicyText = `package berth.placement

deny contains "the rack is closed" if input.host.labels.rack == "7"
`

func loading(policy string, dryRun bool) act {
	var set api.PolicySet
	if policy != "" {
		set.Modules = map[string]string{policyFile: policy}
	}
	a := asking(func(ctx context.Context, b berth) (api.PolicyLoad, error) { return b.LoadPolicies(ctx, set, dryRun) })
	a.policy, a.command = policy, []string{"policy", "load", policyFolder}
	if dryRun {
		a.command = append(a.command, "--dry-run")
	}
	return a
}

func policyTrials() (trials []trial) {
	unload, one := loading("", false).aside(), small("one", 1)
	for _, p := range []struct{ gate, text string }{{"admission", admissionPolicyText}, {"placement", placementPolicyText}} {
		load := loading(p.text, false)
		trials = append(trials,
			repeated("load a policy for "+p.gate, 0, func(int) []act { return []act{load, unload} }),
			sweeping("dry run of a policy for "+p.gate, 1, loading(p.text, true)),
			submitting("submit a job under a policy for "+p.gate, one).between(load, unload))
	}
	return append(trials, repeated("the first job under a placement policy", 1, func(int) []act {
		return []act{loading(placementPolicyText, false).aside(), applying(one), deleting(one).aside(), unload}
	}).overFleet(3))
}

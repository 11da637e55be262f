// Package policy reads, checks and tests sets of Rego policies, with no server.
package policy

import (
	"context"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate"
)

// TestResult is the outcome of one Rego test.
type TestResult = gate.TestResult

// Gates lists every gate.
func Gates() []api.Gate { return gate.Gates() }

// Schema returns the JSON Schema of the input of one of Gates.
func Schema(g api.Gate) []byte { return gate.Schema(g) }

// Check does all that loading the set would, and compiles its tests too.
func Check(set api.PolicySet) (api.PolicyStatus, error) {
	compiled, err := gate.Compile(set, gate.Options{})
	if err != nil {
		return api.PolicyStatus{}, err
	}
	status := compiled.Status()
	status.Loaded = 0
	return status, gate.CheckTests(set)
}

// Test checks the set, and runs the tests whose names match a regular
// expression; an empty one matches all. A failed test is a result, not an error.
func Test(ctx context.Context, set api.PolicySet, match string) ([]TestResult, error) {
	if _, err := Check(set); err != nil {
		return nil, err
	}
	return gate.RunTests(ctx, set, match)
}

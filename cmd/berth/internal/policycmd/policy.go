// Package policycmd has the berth policy commands.
package policycmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/policy"
)

// Commands returns the policy command.
func Commands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "policy",
		Short: "Check, test and load Rego policies",
		Long: `Policies are Rego rules that can veto a write, a plugin, a placement or a
strategy's decision. A set of them is a folder, one .rego file or an OPA bundle.`,
		Example: `  berth policy test policies/
  berth policy load policies/ --dry-run
  berth policy log --denied`,
	}
	cmd.AddCommand(checkCommand(), testCommand(), schemaCommand(), loadCommand(), statusCommand(), logCommand())
	return []*cobra.Command{cmd}
}

func parseGate(text string) (api.Gate, error) {
	gate := api.Gate(strings.TrimPrefix(strings.ToLower(text), "berth."))
	if !slices.Contains(policy.Gates(), gate) {
		return "", fmt.Errorf("the gates are %s", gateNames(policy.Gates()))
	}
	return gate, nil
}

func gateNames(gates []api.Gate) string {
	names := make([]string, len(gates))
	for i, gate := range gates {
		names[i] = string(gate)
	}
	return cmp.Or(strings.Join(names, ", "), "none")
}

func summary(status api.PolicyStatus) string {
	return fmt.Sprintf("%s, digest %s, active gates: %s", cli.Count(len(status.Files), "file"), cli.Digest(status.Digest), gateNames(status.Gates))
}

// Package sdk is all that the author of a Berth strategy imports.
package sdk

// Role is the judgement call that a strategy makes.
type Role string

// The roles.
const (
	RoleScorer             Role = "scorer"
	RoleKillOrder          Role = "kill-order"
	RolePriorityAgent      Role = "priority-agent"
	RoleExcessHosts        Role = "excess-hosts"
	RoleResourceCalculator Role = "resource-calculator"
)

// Roles lists every role.
func Roles() []Role {
	return []Role{RoleScorer, RoleKillOrder, RolePriorityAgent, RoleExcessHosts, RoleResourceCalculator}
}

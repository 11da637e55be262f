// Package proc reads the machine's table of processes.
package proc

import "time"

// Process is a process as it was at one moment.
type Process struct {
	PID, Parent, Group, Session int
	// Zombie is set once it has exited and waits to be reaped.
	Zombie bool
	// CPU is the time that it has used, on Linux with that of the children that it has reaped.
	CPU time.Duration
	// Memory is its resident bytes.
	Memory int64
}

// Tree lists processes by their parent.
type Tree map[int][]Process

// NewTree indexes a table.
func NewTree(table []Process) Tree {
	tree := Tree{}
	for _, p := range table {
		tree[p.Parent] = append(tree[p.Parent], p)
	}
	return tree
}

// Below returns all that descends from a process.
func (t Tree) Below(pid int) []Process {
	// A table is not read in one instant, so a reused pid could close a circle.
	seen := map[int]bool{pid: true}
	var found []Process
	for parents := []int{pid}; len(parents) > 0; parents = parents[1:] {
		for _, child := range t[parents[0]] {
			if !seen[child.PID] {
				seen[child.PID], found, parents = true, append(found, child), append(parents, child.PID)
			}
		}
	}
	return found
}

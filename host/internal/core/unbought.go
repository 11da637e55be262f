package core

import (
	"slices"

	"github.com/berth-scheduler/berth/host/api"
)

// UnboughtHosts names, for a message, some of a pool's workload hosts that came from no provider. It is empty for none.
func (c *Core) UnboughtHosts(poolName string) string {
	var names []string
	for name, h := range c.hosts {
		if h.Spec.Pool == poolName && h.lease == nil && h.Spec.Role != api.HostInfra {
			names = append(names, name)
		}
	}
	if slices.Sort(names); len(names) == 0 {
		return ""
	}
	return someOf(names)
}

package core

import (
	"slices"
	"testing"

	"github.com/berth-scheduler/berth/sdk"
)

// KillOrderOf names the jobs of a host's tasks, first to go first.
func (c *Core) KillOrderOf(name string) (jobs []string, err error) {
	h := c.hosts[name]
	order, err := c.askOrder(h.pool.order, h, slices.Clone(h.tasks), sdk.CauseResize, nil)
	for _, t := range order {
		jobs = append(jobs, t.Job)
	}
	return jobs, err
}

// AsIfLarge runs a test twice: as it is, and with every pool remembering as a large one does.
func AsIfLarge(t *testing.T, test func(*testing.T)) {
	t.Run("small", test)
	defer func(usual int) { smallPool = usual }(smallPool)
	smallPool = 0
	t.Run("large", test)
}

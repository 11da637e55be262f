package write

import (
	"context"
	"fmt"

	"github.com/berth-scheduler/berth/host/api"
)

// warnOfOwnHosts tells whoever gives a pool a provider that the hosts which it has become the provider's to take back.
func (d *draft) warnOfOwnHosts(ctx context.Context, s *step, pool *api.Pool) error {
	old, _ := s.old.(*api.Pool)
	if old == nil || releases(old) || !releases(pool) {
		return nil
	}
	return d.do(ctx, func() {
		if hosts := d.state.Core.UnboughtHosts(pool.Name); hosts != "" {
			s.warnings = append(s.warnings, fmt.Sprintf(
				"hosts that were not bought are released too, once empty for %s (%s): to keep them, give them role: infra or a pool of their own",
				pool.Provisioning.Grace, hosts))
		}
	})
}

func releases(pool *api.Pool) bool {
	return pool.Provisioning != nil && pool.Provisioning.Provider != "" && *pool.Provisioning.Grace != api.Never
}

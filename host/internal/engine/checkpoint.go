package engine

import (
	"context"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/access"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
)

// Checkpoint is a fact, so admission is not asked.
func (s service) Checkpoint(ctx context.Context, checkpoint api.TaskCheckpoint) error {
	return s.enter(s.writes, func(r *run) error {
		return r.do(ctx, func(st *state.State) error {
			if job, ok := st.Core.Lookup(api.Ref{Kind: api.KindJob, Name: checkpoint.Job}).(*api.Job); ok {
				if err := access.EndTask(s.user, job, st.Core.TaskHost(checkpoint.Job, checkpoint.Index)); err != nil {
					return err
				}
			}
			return st.Core.Checkpoint(checkpoint)
		})
	})
}

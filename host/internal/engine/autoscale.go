package engine

import (
	"context"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/core"
	"github.com/berth-scheduler/berth/host/internal/engine/access"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// autoscale looks for what is due once a second, the shortest interval that a pool can set, until the run ends.
func (r *run) autoscale() {
	meter := func(_ *record.Job, task *api.Task) api.Resources { return r.usage(task) }
	for due := time.Tick(time.Second); ; {
		select {
		case <-r.life.Done():
			return
		case <-due:
			// It fails only when the run is ending.
			_, _ = r.writer.Autoscale(r.life, meter)
		}
	}
}

// ReportUsage is a fact, so admission is not asked.
func (s service) ReportUsage(ctx context.Context, samples []api.Sample) (receipt api.SampleReceipt, err error) {
	if samples, err = api.NormalizeSamples(samples); err != nil {
		return receipt, err
	}
	err = s.enter(s.writes, func(r *run) error {
		return r.do(ctx, func(st *state.State) error {
			for _, sample := range samples {
				job, ok := st.Core.Lookup(api.Ref{Kind: api.KindJob, Name: sample.Job}).(*api.Job)
				if !ok {
					job = &api.Job{Name: sample.Job, Owner: s.user.Name}
				}
				if err := access.EndTask(s.user, job, st.Core.TaskHost(sample.Job, sample.Index)); err != nil {
					return err
				}
			}
			receipt = st.Core.ReportUsage(samples)
			return nil
		})
	})
	return receipt, err
}

func (s service) Advise(ctx context.Context, job string) (*api.Advice, error) {
	return ask(ctx, s, (*core.Core).Advise, job)
}

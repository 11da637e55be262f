package engine

import (
	"context"
	"fmt"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
	"github.com/berth-scheduler/berth/host/internal/watch"
)

// folder is one that is watched. A nil folder was not configured.
type folder struct {
	purpose string
	changed chan struct{}
}

// watch notes changes from now on, for follow to act on.
func (e *Engine) watch(purpose, dir string) (*folder, error) {
	if dir == "" {
		return nil, nil
	}
	f := &folder{purpose: purpose, changed: make(chan struct{}, 1)}
	if err := watch.Folder(e.life, dir, f.prompt); err != nil {
		return nil, fmt.Errorf("the %s folder: %w", purpose, err)
	}
	return f, nil
}

// prompt has the folder read again.
func (f *folder) prompt() {
	if f == nil {
		return
	}
	select {
	case f.changed <- struct{}{}:
	default:
	}
}

// follow calls sync after each prompt. A sync that the store fails is prompted again by the recovery.
func (e *Engine) follow(f *folder, sync func(context.Context) error) {
	if f == nil {
		return
	}
	e.workers.Go(func() {
		for {
			select {
			case <-e.life.Done():
				return
			case <-f.changed:
			}
			if err := sync(e.life); err != nil && e.life.Err() == nil && e.Leadership().Standby == nil {
				e.log.Error("a watched folder was not taken in", "folder", f.purpose, "error", err)
			}
		}
	})
}

// take reads the policy folder, if there is one, for the first run. After an error it keeps what it had.
func (p *policySync) take() error {
	if p.opts.PolicyDir == "" {
		return nil
	}
	found, err := p.read()
	if err == nil {
		p.taken = found
	}
	return err
}

// refuse tells of something in a watched folder that is not put into force.
func (e *Engine) refuse(ctx context.Context, r *run, event api.Event) error {
	e.log.Error("refused; what was in force goes on", "kind", event.Kind, "name", event.Name, "error", event.Message)
	return r.do(ctx, func(s *state.State) error { s.Announce(event); return nil })
}

package engine

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/access"
	"github.com/berth-scheduler/berth/host/internal/engine/loop"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
	"github.com/berth-scheduler/berth/host/internal/gate"
	"github.com/berth-scheduler/berth/host/internal/record"
)

func (s service) Policies(ctx context.Context) (api.PolicyStatus, error) {
	if err := s.readable(ctx); err != nil {
		return api.PolicyStatus{}, err
	}
	status := s.shown.Load().policy.Status()
	if message := s.reloadError.Load(); message != nil {
		status.ReloadError = *message
	}
	return status, nil
}

func (s service) PolicyLog(ctx context.Context, q api.PolicyLogQuery) ([]api.PolicyDecision, error) {
	if err := cmp.Or(s.readable(ctx), access.Admin(s.user, "read the policy log")); err != nil {
		return nil, err
	}
	return s.policyLog.Entries(q), nil
}

// LoadPolicies asks no policy, so no set can lock the admin out of replacing it.
func (s service) LoadPolicies(ctx context.Context, set api.PolicySet, dryRun bool) (load api.PolicyLoad, err error) {
	err = s.control("load policies", func(r *run) error {
		if dryRun {
			load, err = s.preview(ctx, set)
			return err
		}
		compiled, err := s.compile(set)
		if err != nil {
			return err
		}
		load.PolicyStatus, err = s.install(ctx, r, compiled, "by "+s.user.Name)
		return err
	})
	return load, err
}

func (e *Engine) compile(set api.PolicySet) (*state.Policy, error) {
	return e.storedPolicy(&record.Policy{Set: set, Loaded: loop.Now()})
}

// storedPolicy compiles a record; nil is the empty set.
func (e *Engine) storedPolicy(stored *record.Policy) (*state.Policy, error) {
	return state.Compile(*cmp.Or(stored, &record.Policy{}), gate.Options{Log: e.policyLog})
}

// install puts a set into force, unless an equal one is.
func (e *Engine) install(ctx context.Context, r *run, compiled *state.Policy, message string) (status api.PolicyStatus, err error) {
	err = r.do(ctx, func(s *state.State) error {
		if !s.Policy.Equal(compiled) {
			s.SetPolicy(compiled, message)
		}
		status = s.Policy.Status()
		return nil
	})
	if err != nil {
		return api.PolicyStatus{}, err
	}
	// A module that the old set refused may pass now.
	e.pluginFolder.prompt()
	return status, nil
}

// policySync loads the policy folder when its content changes.
type policySync struct {
	*Engine
	// taken is the folder's last good set, even if an admin has loaded another since.
	taken *state.Policy
}

func (p *policySync) read() (*state.Policy, error) {
	set, err := p.opts.PolicyTrust.Read(p.opts.PolicyDir)
	if err != nil {
		return nil, err
	}
	set.Audit = p.opts.PolicyAudit
	compiled, err := p.compile(set)
	if err != nil {
		return nil, fmt.Errorf("policies in %s: %w", p.opts.PolicyDir, err)
	}
	return compiled, nil
}

func (p *policySync) sync(ctx context.Context) error {
	r, err := p.running()
	if err != nil {
		return err
	}
	compiled, err := p.read()
	if err != nil {
		message := err.Error()
		if told := p.reloadError.Swap(&message); told != nil && *told == message {
			return nil
		}
		return p.refuse(ctx, r, api.Event{Type: api.EventPolicyRefused, Kind: api.KindPolicy, Name: filepath.Base(p.opts.PolicyDir), Message: message})
	}
	p.reloadError.Store(nil)
	if compiled.Equal(p.taken) {
		return nil
	}
	if _, err := p.install(ctx, r, compiled, "from the policy folder"); err != nil {
		return err
	}
	p.taken = compiled
	p.log.Info("loaded the policy folder", "digest", compiled.Name())
	return nil
}

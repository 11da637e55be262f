package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
	"github.com/berth-scheduler/berth/host/internal/journal"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/store"
	"github.com/berth-scheduler/berth/host/internal/strategy"
)

const (
	// standbyPoll is how often a standby catches up, and looks whether it is needed.
	standbyPoll = 150 * time.Millisecond
	// unfitPause lets another win after this server was elected and could not start.
	unfitPause = 2 * time.Second
)

// Leadership is a Berth's place among those that share a store. It is zero for one with a store of its own.
type Leadership struct {
	// Standby is nil for the leader, and else an api.ErrUnavailable that anyone may be told.
	Standby error
	// Leader is the address that the leader advertises. It is empty while none is known.
	Leader string
	// Term ends when this Berth stops leading. It is nil unless it leads.
	Term context.Context
}

var errNoLeader = api.ErrUnavailable.Errorf("this server is a standby, and knows of no leader: if that lasts, see its log")

// Leadership says who leads at this moment.
func (e *Engine) Leadership() Leadership {
	if e.opts.Store == nil {
		return Leadership{}
	}
	r, err := e.running()
	if err == nil {
		return Leadership{Leader: e.opts.Advertise, Term: r.life}
	}
	if now := e.standing.Load(); now.leader != "" {
		return Leadership{Standby: now.err, Leader: now.leader}
	}
	return Leadership{Standby: errNoLeader}
}

// A standby follows a shared store between this server's terms. Only the supervisor uses it.
type standby struct {
	*Engine
	member *store.Member
	// warming takes the modules to compile, and warmed has the digests of the last that were sent.
	warming chan []strategy.Source
	warmed  map[string]bool
}

// join starts the engine as the leader if there is none, and else as a standby.
func (e *Engine) join(ctx context.Context) error {
	if e.opts.Advertise == "" {
		return api.ErrInvalid.Errorf("a Berth that shares a store needs an address to advertise")
	}
	if err := cmp.Or(e.makeDataFolder(), e.openLoader()); err != nil {
		return err
	}
	member, err := store.Join(e.opts.Store, e.opts.forStore())
	if err != nil {
		return err
	}
	s := &standby{Engine: e, member: member, warming: make(chan []strategy.Source, 1)}
	e.standby = s
	e.standing.Store(&standing{err: errNoLeader})
	e.workers.Go(s.compileAhead)
	won, err := s.campaign(ctx)
	var r *run
	if won != nil {
		r, err = s.promote(ctx, won)
	}
	// A mistake in the options stops the start, where it would not stop a failover.
	if r != nil {
		if err = e.takeOptions(ctx, r); err == nil {
			s.finishStart()
		}
	}
	if err != nil {
		e.end()
	}
	e.workers.Go(func() { s.serve(r) })
	return err
}

// serve leads and stands by in turns, until the engine is closed. It begins with the run, if there is one.
func (s *standby) serve(r *run) {
	for {
		if r != nil {
			s.lead(r)
		}
		if r = s.await(); r == nil {
			return
		}
		if s.hasStarted() {
			continue
		}
		err := s.takeOptions(s.life, r)
		if cmp.Or(s.life.Err(), r.store.Err()) != nil {
			continue
		}
		if s.finishStart(); err != nil {
			s.log.Error("a setting was not taken in; what was in force goes on", "error", err)
		}
	}
}

func (s *standby) hasStarted() bool {
	select {
	case <-s.started:
		return true
	default:
		return false
	}
}

// lead returns when the run has ended, and its term with it.
func (s *standby) lead(r *run) {
	failure := r.outlast()
	s.standing.Store(&standing{err: errNoLeader})
	if err := errors.Join(r.loop.Stop(), r.release()); failure == nil {
		s.closeErr = err
		return
	}
	s.metrics.StoreFailed()
	s.log.Warn("no longer the leader", "reason", failure)
}

// await returns a run once this server is elected, or none if the engine is closed first.
func (s *standby) await() *run {
	for complaint := ""; s.life.Err() == nil; {
		pause := standbyPoll
		won, err := s.campaign(s.life)
		if won != nil {
			var r *run
			if r, err = s.promote(s.life, won); err == nil {
				return r
			}
			pause = unfitPause
		}
		if err == nil {
			complaint = ""
		} else if s.standing.Store(&standing{err: errNoLeader}); s.life.Err() == nil && complaint != err.Error() {
			complaint = err.Error()
			s.log.Error("this server can neither lead nor follow, and keeps trying", "error", err)
		}
		select {
		case <-s.life.Done():
		case <-time.After(pause):
		}
	}
	return nil
}

// promote starts a run. A server's first takes its policy folder, as a restart does.
func (s *standby) promote(ctx context.Context, won store.Store) (*run, error) {
	var policy *state.Policy
	if !s.hasStarted() {
		// If the folder has been spoilt since the start, the prompt below tells of it.
		_ = s.policies.take()
		policy = s.policies.taken
	}
	r, err := s.launch(ctx, won, policy)
	if err != nil {
		return nil, err
	}
	s.log.Info("elected the leader", "store", s.opts.Store.String())
	s.policyFolder.prompt()
	s.pluginFolder.prompt()
	return r, nil
}

// campaign catches up, and returns the store if there was no leader and this server has become it.
func (s *standby) campaign(ctx context.Context) (store.Store, error) {
	leader, err := s.member.CatchUp(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		return nil, err
	}
	if s.point(leader); leader.Elected {
		return nil, nil
	}
	return s.member.Lead(ctx, s.opts.Advertise)
}

// point sends callers to the leader, unless that is this server's own last term, whose lease has yet to end.
func (s *standby) point(leader journal.Leader) {
	now := &standing{err: errNoLeader}
	if leader.Address != "" && leader.Address != s.opts.Advertise {
		now = &standing{leader: leader.Address, err: api.ErrUnavailable.Errorf("this server is a standby; the leader is %s", leader.Address)}
	}
	if before := s.standing.Swap(now); now.leader != "" && now.leader != before.leader {
		s.log.Info("standing by", "leader", now.leader)
	}
}

// prepare takes in the tokens, for /metrics, and has the modules in use compiled, which would take seconds of a failover.
func (s *standby) prepare() error {
	preview, err := s.member.Preview()
	if preview == nil {
		return err
	}
	s.tokens.Reset(preview.Tokens)
	var fresh []strategy.Source
	select {
	case fresh = <-s.warming:
	default:
	}
	inUse := map[string]bool{}
	for _, v := range modulesInUse(preview.Slots) {
		if !s.warmed[v.SHA256] && !inUse[v.SHA256] {
			module, err := s.member.Blob(v.SHA256)
			if err != nil && !errors.Is(err, api.ErrNotFound) {
				return err
			}
			fresh = append(fresh, strategy.Source{Name: v.Name, Role: v.Role, Runtime: v.Runtime, SHA256: v.SHA256, Config: v.Config, Module: module})
		}
		inUse[v.SHA256] = true
	}
	s.warmed = inUse
	s.warming <- fresh
	return nil
}

func modulesInUse(slots []record.Entry[record.Slot]) (versions []api.StrategyVersion) {
	for _, slot := range slots {
		history := slot.Value.History
		versions = append(versions, history[max(0, len(history)-1):]...)
		if shadow := slot.Value.Shadow; shadow != nil {
			versions = append(versions, *shadow)
		}
	}
	return slices.DeleteFunc(versions, func(v api.StrategyVersion) bool { return v.Runtime != api.RuntimeWASM })
}

// compileAhead leaves each module in the loader's caches.
func (s *standby) compileAhead() {
	for {
		select {
		case <-s.life.Done():
			return
		case sources := <-s.warming:
			for _, source := range sources {
				if loaded, err := s.loader.Load(s.life, source); err == nil {
					_ = loaded.Close()
					s.log.Info("compiled a module ahead of a failover", "strategy", source.Name)
				} else if s.life.Err() == nil {
					s.log.Warn("a module in use does not load on this server", "error", err)
				}
			}
		}
	}
}

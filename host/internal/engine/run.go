package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/engine/catalog"
	"github.com/berth-scheduler/berth/host/internal/engine/loop"
	"github.com/berth-scheduler/berth/host/internal/engine/state"
	"github.com/berth-scheduler/berth/host/internal/engine/write"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/roster"
	"github.com/berth-scheduler/berth/host/internal/store"
	"github.com/berth-scheduler/berth/host/internal/strategy"
)

// stepTime is how long placement may keep a command waiting.
const stepTime = time.Millisecond

// run is the state as built from one opening of the store. When the store
// fails, the whole run is dropped, with all that it did and could not store.
type run struct {
	engine *Engine
	store  store.Store
	state  *state.State
	loop   *loop.Loop
	writer *write.Writer
	roster *roster.Roster
	// seq is that of the last event. Only commits use it, and they never overlap.
	seq uint64
	// broken takes a failure of the store that no commit saw.
	broken chan error
	// life ends when the run is released.
	life context.Context
	end  context.CancelFunc
}

// boot opens the store and starts a run, at a start and after a failure alike.
// A policy that is given replaces the stored one before anything is decided.
func (e *Engine) boot(ctx context.Context, policy *state.Policy) (*run, error) {
	r := &run{engine: e, broken: make(chan error, 1)}
	var err error
	if r.store, err = e.openStore(); err != nil {
		return nil, err
	}
	r.life, r.end = context.WithCancel(e.life)
	if err := r.restore(ctx, policy); err != nil {
		return nil, errors.Join(err, r.release())
	}
	r.loop = loop.Start(r, r.state.Wake())
	r.writer = write.New(r.state, write.Driver{Do: r.loop.Do, Now: loop.Now},
		write.Observer{Admission: e.metrics.Admission, SwapPause: e.metrics.SwapPause})
	e.standing.Store(&standing{run: r})
	e.workers.Go(r.watchAgents)
	e.workers.Go(r.driveProviders)
	return r, nil
}

func (r *run) restore(ctx context.Context, given *state.Policy) error {
	e := r.engine
	stored, err := r.store.Load()
	if err != nil {
		return err
	}
	policy, err := e.storedPolicy(stored.Policy)
	replace := given != nil && (err != nil || !given.Equal(policy))
	if replace {
		policy = given
	} else if err != nil {
		return fmt.Errorf("the stored policies no longer compile; start with a policy folder to replace them: %w", err)
	}
	if err := e.openLoader(); err != nil {
		return err
	}
	r.state, err = state.Open(ctx, state.Options{
		Policy: policy, KeepFinished: e.opts.KeepFinished, StepTime: stepTime, CheckProvider: e.knowsProvider,
		Catalog: catalog.Options{Loader: e.loader, Shipped: e.shipped, Blobs: blobs{r.store, r.broken}, PluginDir: e.opts.PluginDir, Now: loop.Now, Logger: e.log},
	}, stored)
	if err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	r.state.Advance(loop.Now())
	if replace {
		r.state.SetPolicy(policy, "from the policy folder")
	}
	if err := r.showAll(stored); err != nil {
		return err
	}
	// This deletes the modules whose records a crash kept from being stored.
	if err := r.state.Catalog.Lock(ctx); err != nil {
		return err
	}
	r.state.Catalog.Unlock(r.state.Strategies, true)
	r.roster, err = openRoster(e.opts.HostTimeout, stored.Marks)
	return err
}

// openLoader waits for the store's lock, since the cache is in the data folder.
func (e *Engine) openLoader() (err error) {
	if e.loader == nil {
		e.loader, err = strategy.NewLoader(strategy.Options{
			CacheDir: e.dataPath(cacheFolder), PluginDir: e.opts.PluginDir, Builtins: e.shipped.Definitions(),
			MemoryLimit: e.opts.WASMMemory, Deadline: e.opts.StrategyDeadline, Now: loop.Now, Logger: e.log,
		})
	}
	return err
}

// showAll replaces what reads see in one step. Stored records have no status,
// so pools, hosts and jobs are taken from the first flush, which has them all.
func (r *run) showAll(stored *record.Batch) error {
	if n := len(stored.Events); n > 0 {
		r.seq = stored.Events[n-1].Seq
	}
	first := r.state.Flush()
	if err := r.append(first); err != nil {
		return err
	}
	stored.Pools, stored.Hosts, stored.Jobs = first.Pools, first.Hosts, first.Jobs
	stored.Tasks, stored.Events = append(stored.Tasks, first.Tasks...), append(stored.Events, first.Events...)
	r.engine.shown.Store(&shown{r.state.Strategies, r.state.Policy})
	r.engine.tokens.Reset(stored.Tokens)
	r.engine.view.Reset(stored)
	return nil
}

func (r *run) append(batch *record.Batch) error {
	for i := range batch.Events {
		r.seq++
		batch.Events[i].Seq = r.seq
	}
	return r.store.Append(batch)
}

// Advance implements loop.Machine.
func (r *run) Advance(now api.Time) { r.state.Advance(now) }

// Next implements loop.Machine.
func (r *run) Next() api.Time { return r.state.Core.Next() }

// Step implements loop.Machine.
func (r *run) Step() (more bool) {
	start := time.Now()
	more = r.state.Step()
	r.engine.metrics.Step(time.Since(start))
	return more
}

// Flush implements loop.Machine.
func (r *run) Flush() (commit func() error) {
	batch := r.state.Flush()
	if batch == nil {
		return nil
	}
	e, now := r.engine, &shown{r.state.Strategies, r.state.Policy}
	return func() error {
		start := time.Now()
		if err := r.append(batch); err != nil {
			return err
		}
		// The view goes last, so that whoever sees an event finds all that it tells of.
		e.metrics.Commit(time.Since(start), batch.Events)
		e.shown.Store(now)
		e.tokens.Apply(batch.Tokens)
		for _, host := range batch.Hosts {
			r.roster.Changed(host.Key)
		}
		e.view.Apply(batch)
		return nil
	}
}

// do runs f on the loop, and returns its error once what it did and saw is durable.
func (r *run) do(ctx context.Context, f func(*state.State) error) error {
	var refusal error
	receipt, err := r.loop.Do(ctx, func() { refusal = f(r.state) })
	if err != nil {
		return err
	}
	if err := receipt.Wait(ctx); err != nil {
		return err
	}
	return refusal
}

func (r *run) marks(ctx context.Context) (marks map[string]string, err error) {
	err = r.do(ctx, func(s *state.State) error { marks = s.Marks(); return nil })
	return marks, err
}

// during returns a context that also ends with the run, for a wait that the next run would know nothing of.
func (r *run) during(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(r.life, func() { cancel(loop.ErrStopped) })
	return ctx, func() { stop(); cancel(nil) }
}

// release closes what a run holds, once its loop has ended or if it never had one.
func (r *run) release() error {
	if r.end(); r.state != nil {
		r.state.Close()
	}
	return r.store.Close()
}

// blobs reports a failed write of a module, after which the store takes nothing until it is opened again.
type blobs struct {
	store.Store
	broken chan<- error
}

func (b blobs) PutBlob(digest string, data []byte) error {
	return b.check(b.Store.PutBlob(digest, data))
}

func (b blobs) KeepBlobs(keep map[string]bool) error { return b.check(b.Store.KeepBlobs(keep)) }

func (b blobs) check(err error) error {
	if err == nil {
		return nil
	}
	select {
	case b.broken <- err:
	default:
	}
	return storeDown(err)
}

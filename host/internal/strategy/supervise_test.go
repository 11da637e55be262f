package strategy_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/plugintest"
	"github.com/berth-scheduler/berth/host/internal/plugintest/zoo"
	"github.com/berth-scheduler/berth/host/internal/strategy"
	"github.com/berth-scheduler/berth/host/internal/strategy/fault"
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
)

// after lets simulated time pass, and reports whether the strategy then serves within some decisions.
func (r *rig) after(wait time.Duration, s *strategy.Strategy) bool {
	r.now.Add(int64(wait))
	for range 100 {
		if s.InService() {
			return true
		}
	}
	return false
}

func TestOutageAndBackoff(t *testing.T) {
	for _, runtime := range runtimes {
		r := newRig(t, strategy.Options{Simulated: true, Deadline: patient})
		// Each instance answers ten calls, so it passes any probe and fails later.
		s := r.scorer(runtime, zoo.Config{Do: "panic", After: 10})
		fail := func() {
			var err error
			for err == nil {
				err = score(s, 1)
			}
			require.ErrorIs(t, err, fault.Panic)
		}
		for range 4 {
			fail()
			require.True(t, r.after(31*time.Second, s), "faults that are far apart are not an outage")
		}
		r.now.Add(int64(time.Minute))
		assert.Equal(t, api.Healthy, s.Stats().Health)

		fail()
		fail()
		for _, backoff := range []time.Duration{time.Second, 2 * time.Second, 4 * time.Second} {
			fail()
			assert.Equal(t, api.OutOfService, s.Stats().Health)
			assert.ErrorIs(t, score(s, 1), strategy.ErrOutOfService)
			require.False(t, r.after(backoff-1, s), runtime)
			require.True(t, r.after(1, s), runtime)
		}
		assert.EqualValues(t, 9, s.Stats().Faults)
		assert.Equal(t, []int{9, 3, 3}, []int{r.count(api.EventStrategyFault), r.count(api.EventStrategyDown), r.count(api.EventStrategyRestored)})

		r.now.Add(int64(10 * time.Minute))
		fail()
		fail()
		fail()
		require.True(t, r.after(time.Second, s), "the backoff starts afresh after a good while")
	}
}

func TestTheFailedRequestIsReplayed(t *testing.T) {
	r := newRig(t, strategy.Options{Simulated: true, Deadline: 20 * time.Millisecond})
	s := r.scorer(api.RuntimeWASM, zoo.Config{Do: "loop", CPU: poison})
	for range 3 {
		require.EqualError(t, score(s, poison), "timeout: no answer within 10006000 steps")
	}
	for range 3 {
		require.False(t, r.after(time.Hour, s))
	}
	assert.Contains(t, s.Stats().LastFault, "when probed with the request that failed before")
	assert.EqualValues(t, 3, s.Stats().Faults)
	assert.Zero(t, r.count(api.EventStrategyRestored))
}

func TestRestoredInTheBackground(t *testing.T) {
	for _, runtime := range runtimes {
		t.Run(string(runtime), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, strategy.Options{Deadline: patient})
			s := r.scorer(runtime, zoo.Config{Do: "panic", After: 10})
			r.eventually("an outage", func() bool { _ = score(s, 1); return r.count(api.EventStrategyDown) == 1 })
			r.eventually("a recovery with no call", func() bool { return r.count(api.EventStrategyRestored) == 1 })
			require.NoError(t, score(s, 1))
			assert.EqualValues(t, 3, s.Stats().Faults)
		})
	}
}

func TestAnIdleProcessIsRestarted(t *testing.T) {
	r := newRig(t, strategy.Options{Deadline: patient})
	s := r.scorer(api.RuntimeProcess, zoo.Config{Do: "pid", AtConfig: true})
	first := r.logged(s, "pid")
	var pid int
	_, err := fmt.Sscanf(first, "pid %d", &pid)
	require.NoError(t, err)
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	r.eventually("another process", func() bool { return r.logged(s, "pid") != first && s.InService() })
	assert.Equal(t, "exit: the process ended (signal: killed)", s.Stats().LastFault)
	require.NoError(t, score(s, 1))
}

func TestResumeWaitsForItsPlugin(t *testing.T) {
	t.Parallel()
	r := newRig(t, strategy.Options{Deadline: patient})
	source := r.source(api.RuntimeProcess, sdk.RoleScorer, zoo.Config{Label: "price"})
	source.Role = sdk.RoleScorer
	path := filepath.Join(r.dir, source.Process)
	require.NoError(t, os.Rename(path, path+".away"))
	s := r.loader.Resume(t.Context(), source)
	assert.Equal(t, api.OutOfService, s.Stats().Health)
	assert.Contains(t, s.Stats().LastFault, "the plugin folder has no")
	assert.ErrorIs(t, score(s, 1), strategy.ErrOutOfService)
	early := sdktest.ScoreCases(s.Scorer().Reads())[0].Request()

	require.NoError(t, os.Rename(path+".away", path))
	r.eventually("it loads", func() bool { return r.count(api.EventStrategyRestored) == 1 })
	assert.ErrorIs(t, s.Scorer().Score(early, make([]sdk.Score, early.Hosts.Len())), strategy.ErrOutOfService)
	require.NoError(t, score(s, 1))
	assert.Equal(t, "1.2.3", s.Version())
	assert.Zero(t, s.Stats().Faults)
}

type epochCounter struct{ epochs *int }

func (epochCounter) Score(*sdk.ScoreRequest, []sdk.Score) {}

func (c epochCounter) ForEpoch(*sdk.Epoch) sdk.Scorer {
	*c.epochs++
	return c
}

func TestAnEpochIsPreparedOnce(t *testing.T) {
	var epochs int
	counter := sdk.DefineScorer("counter", "1", sdk.NoConfig(func() sdk.Scorer { return epochCounter{&epochs} }))
	r := newRig(t, strategy.Options{Builtins: []sdk.Definition{counter}})
	scorer := r.load(strategy.Source{Runtime: api.RuntimeBuiltin, Builtin: "counter"}).Scorer()
	assert.True(t, scorer.Reads().Demand)
	req, before := sdktest.ScoreCases(scorer.Reads())[0].Request(), epochs
	for i := range 6 {
		if i == 3 {
			req.Epoch = &sdk.Epoch{Resources: req.Epoch.Resources}
		}
		require.NoError(t, scorer.Score(req, make([]sdk.Score, req.Hosts.Len())))
	}
	assert.Equal(t, before+2, epochs)
}

// A module's memory is unmapped when it closes, so a call that overlapped that would crash the test.
func TestClosingDuringCalls(t *testing.T) {
	r := newRig(t, strategy.Options{Deadline: patient})
	var callers sync.WaitGroup
	for i := range 20 {
		s := r.load(r.handmade(plugintest.Handmade{}))
		callers.Go(func() {
			var err error
			for err == nil {
				err = score(s, 1)
			}
			assert.ErrorIs(t, err, strategy.ErrOutOfService)
		})
		r.eventually("calls", func() bool { return s.Stats().Calls > 0 })
		if i < 19 {
			require.NoError(t, s.Close())
		}
	}
	require.NoError(t, r.loader.Close())
	callers.Wait()
	assert.Empty(t, r.events)
}

func TestGivingUpOnAResumeIsNoOutage(t *testing.T) {
	for _, simulated := range []bool{false, true} {
		r := newRig(t, strategy.Options{Simulated: simulated})
		ctx, giveUp := context.WithCancel(t.Context())
		giveUp()
		s := r.loader.Resume(ctx, r.source(api.RuntimeBuiltin, sdk.RoleScorer, zoo.Config{}))
		r.eventually("it loads all the same", s.InService)
		assert.Zero(t, r.count(api.EventStrategyDown))
	}
}

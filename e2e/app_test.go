package e2e

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

func TestAMoveStartsTheReplacementBeforeItKillsTheOriginal(t *testing.T) {
	s, _, _ := pair(t)
	job := func(name string, on ...string) *api.Job {
		return &api.Job{
			Name: name, Membership: api.Membership{App: "shop"}, Size: api.Resources{api.CPU: api.One}, Selector: api.Selector{"name": on},
			Grace: new(api.Duration(5 * time.Second)), Command: []string{"sh", "-c", `trap 'echo warned' TERM; echo $$; while :; do sleep 300 & wait; done`},
		}
	}
	s.apply(&api.App{Name: "shop", Resources: map[string]api.AppResource{api.CPU: {PerHost: api.One}}}, job("stays", "b"), job("moves", "a", "b"))
	stays, original := s.worker("stays", 1), s.worker("moves", 1)

	s.apply(&api.App{Name: "shop", MaxHosts: 1})
	replacement := s.worker("moves", 2)
	moved := s.eventsOf(api.EventMoved)
	require.Len(t, moved, 1)
	assert.Less(t, s.firstTask("moves").Started, moved[0].Task.KillAt)
	assert.GreaterOrEqual(t, original.awaitDeath(), moved[0].Task.KillAt)
	require.Eventually(t, func() bool { return all(t, s.Apps)[0].Status.Moving == 0 }, patience, poll)
	assert.Equal(t, "b", s.firstTask("moves").Host)
	assert.True(t, replacement.alive())
	stays.assertUndisturbed()
}

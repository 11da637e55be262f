package server

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
)

func TestClientWaitsOutARealOverload(t *testing.T) {
	f := start(t, host.Options{}, Options{})
	f.bodies.Add(bodyBudget)
	applied := make(chan []api.Result, 1)
	go func() {
		results, err := f.client(f.admin).Apply(t.Context(), []api.Object{&api.Pool{Name: "patient"}}, api.ApplyOptions{})
		assert.NoError(t, err)
		applied <- results
	}()
	require.Eventually(t, func() bool {
		return strings.Contains(f.call(f.admin, "GET /metrics", "").body, `status="429"`)
	}, time.Minute, 10*time.Millisecond)
	f.bodies.Add(-bodyBudget)
	results := <-applied
	require.Len(t, results, 1)
	assert.Equal(t, api.Created, results[0].Change)
}

package e2e

import (
	"iter"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

func TestSecondServerOnAFolderIsRefused(t *testing.T) {
	t.Parallel()
	s := newSite(t).serve()
	for _, listen := range []string{"127.0.0.1:0", strings.TrimPrefix(s.url, "http://")} {
		output, status := s.run("serve", "--listen", listen)
		assert.Equal(t, 1, status)
		assert.Contains(t, output, "in use by another Berth server")
	}
	assert.Equal(t, s.url, s.read("data/server.url"))
	assert.Contains(t, s.berth("get", "pools"), "default")
}

func TestSignalsStopTheServerCleanly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		s.serve().apply(fleet(i+1, api.Resources{api.CPU: api.One})...)
		next, stop := iter.Pull2(s.Events(t.Context(), api.EventQuery{Follow: true}))
		_, err, _ := next()
		require.NoError(t, err)

		assert.NoError(t, s.stop(signal), s.read("serve.log"))
		assert.Empty(t, s.read("data/server.url"))
		stop()
	}
	assert.Len(t, all(t, s.serve().Hosts), 2)
}

func TestNewerStoreIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := newSite(t).serve()
	require.NoError(t, s.stop(os.Interrupt))
	s.write("data/store/BERTH", `{"format":99}`)
	output, status := s.run("serve")
	assert.Equal(t, 1, status)
	assert.Contains(t, output, "data/store: written by a newer Berth")
}

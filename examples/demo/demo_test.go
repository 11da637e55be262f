// Package demo is the tour behind `make run`.
package demo

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// atTop runs a command from the top of the checkout, and checks that it leaves no temporary file.
func atTop(t *testing.T, name string, args ...string) (string, error) {
	cmd, temporary := exec.CommandContext(t.Context(), name, args...), t.TempDir()
	// The tour must ignore what is set for a real server.
	cmd.Dir, cmd.Env = "../..", append(os.Environ(), "TMPDIR="+temporary, "BERTH_TOKEN=wrong", "BERTH_CONFIG=missing.yaml")
	output, err := cmd.CombinedOutput()
	left, _ := os.ReadDir(temporary)
	assert.Empty(t, left)
	return string(output), err
}

func TestMakeRun(t *testing.T) {
	bin := t.TempDir()
	module := func(name string) string { return filepath.Join(bin, "plugins", name+".wasm") }
	decidedBy := func(name string) string {
		content, err := os.ReadFile(module(name))
		require.NoError(t, err)
		digest := fmt.Sprintf("%x", sha256.Sum256(content))
		return digest[:12] + ".*Decided by " + regexp.QuoteMeta(module(name))
	}

	output, err := atTop(t, "make", "run", "BIN="+bin, "STRATEGIES=pack spread")
	require.NoError(t, err, output)
	assert.Regexp(t, "(?s)explain task serve/2.*"+decidedBy("pack")+
		".*a task may have at most 8 gpu"+
		".*explain task chat/0.*"+decidedBy("spread")+".*The server has stopped", output)
	assert.NotContains(t, output, "pending")

	t.Run("a server that cannot start", func(t *testing.T) {
		require.NoError(t, os.WriteFile(module("pack"), []byte("no module"), 0o600))
		output, err := atTop(t, "examples/demo/run.sh", bin)
		require.Error(t, err)
		assert.Regexp(t, "(?s)the server did not start.*not a usable WebAssembly module", output)
	})
}

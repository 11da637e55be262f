// Package plugintest builds real modules and processes for tests.
package plugintest

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// zooMain is a scorer whose config, a zoo.Config, picks a way to misbehave.
const zooMain = "github.com/berth-scheduler/berth/host/internal/plugintest/zoo/cmd"

var (
	mu      sync.Mutex
	built   = map[string][]byte{}
	wasmEnv = []string{"GOOS=wasip1", "GOARCH=wasm"}
	// home is the folder in which the test began, inside the Go module.
	home, _ = os.Getwd()
)

// WASM builds a main package, named by its import path, as a module.
func WASM(tb testing.TB, pkg string) []byte {
	tb.Helper()
	return buildWASM(tb, pkg)
}

// buildWASM has the flags of `berth plugin build`, or Go would compile its library for WebAssembly twice.
func buildWASM(tb testing.TB, args ...string) []byte {
	tb.Helper()
	return build(tb, wasmEnv, append([]string{"-trimpath", "-buildmode=c-shared"}, args...)...)
}

// Process builds a main package as an executable, alone in a new folder, and returns its path.
func Process(tb testing.TB, pkg string) string {
	tb.Helper()
	path := filepath.Join(tb.TempDir(), filepath.Base(strings.TrimSuffix(pkg, "/cmd")))
	require.NoError(tb, os.WriteFile(path, build(tb, nil, pkg), 0o700))
	return path
}

// ZooWASM builds a variant of the zoo as a module: a role, or hang or crash, which do so at start-up.
func ZooWASM(tb testing.TB, variant string) []byte {
	tb.Helper()
	if variant == "scorer" {
		return WASM(tb, zooMain)
	}
	return buildWASM(tb, "-ldflags=-s -w -X main.variant="+variant, zooMain)
}

// ZooProcess writes a variant of the zoo into a folder, and returns its path.
func ZooProcess(tb testing.TB, dir, variant string) string {
	tb.Helper()
	path := filepath.Join(dir, "zoo-"+variant)
	require.NoError(tb, os.WriteFile(path, build(tb, nil, zooMain), 0o700))
	return path
}

// SHA256 returns the checksum of a file.
func SHA256(tb testing.TB, path string) string {
	tb.Helper()
	content, err := os.ReadFile(path)
	require.NoError(tb, err)
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:])
}

// CacheDir is a folder for compiled modules that outlasts the test, since compiling one takes seconds.
func CacheDir() string {
	dir, err := os.UserCacheDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "berth-tests")
}

func build(tb testing.TB, env []string, args ...string) []byte {
	tb.Helper()
	mu.Lock()
	defer mu.Unlock()
	key := strings.Join(args, " ")
	if built[key] == nil {
		path := filepath.Join(tb.TempDir(), "plugin")
		cmd := exec.Command("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", path}, args...)...)
		cmd.Dir, cmd.Env = home, append(append(os.Environ(), "CGO_ENABLED=0"), env...)
		output, err := cmd.CombinedOutput()
		require.NoError(tb, err, "go build %s: %s", key, output)
		built[key], err = os.ReadFile(path)
		require.NoError(tb, err)
	}
	return built[key]
}

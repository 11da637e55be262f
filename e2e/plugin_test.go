package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/sdk"
)

// zoo is a strategy whose config picks a way to misbehave.
const zoo = "../host/internal/plugintest/zoo/cmd"

// programs holds what build has made, by its arguments.
var programs sync.Map

// build compiles a strategy into the site, as WASM if the name says so, and returns its bytes.
func (s *site) build(name, pkg string, linkerFlags ...string) []byte {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w "+strings.Join(linkerFlags, " "))
	if filepath.Ext(name) == ".wasm" {
		cmd.Args, cmd.Env = append(cmd.Args, "-trimpath", "-buildmode=c-shared"), append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	}
	once, _ := programs.LoadOrStore(cmd.String()+pkg, sync.OnceValues(func() ([]byte, error) {
		path := filepath.Join(s.t.TempDir(), "program")
		cmd.Args = append(cmd.Args, "-o", path, pkg)
		if out, err := cmd.CombinedOutput(); err != nil {
			return nil, fmt.Errorf("%w: %s", err, out)
		}
		return os.ReadFile(path)
	}))
	program, err := once.(func() ([]byte, error))()
	require.NoError(s.t, err)
	require.NoError(s.t, os.Chmod(s.write(name, string(program)), 0o700))
	return program
}

func digest(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func (s *site) use(role api.Role, strategy api.Strategy) error {
	_, err := s.UseStrategy(s.t.Context(), api.UseStrategy{Slot: api.Slot{Role: role}, Strategy: &strategy})
	return err
}

func (s *site) useScorer(strategy api.Strategy) error { return s.use(sdk.RoleScorer, strategy) }

func (s *site) binding(role api.Role) api.Binding {
	bindings, err := s.Bindings(s.t.Context())
	require.NoError(s.t, err)
	return bindings[slices.IndexFunc(bindings, func(b api.Binding) bool { return b.Role == role })]
}

func (s *site) scorer() api.Binding { return s.binding(sdk.RoleScorer) }

// misbehaving is the zoo's config for a fault at each task of 13 cores, which no probe asks about.
func misbehaving(do string) json.RawMessage { return fmt.Appendf(nil, `{"do":%q,"cpu":13}`, do) }

func (s *site) placeThirteenCores(name string) {
	results := s.apply(&api.Job{Name: name, Size: api.Resources{api.CPU: 13 * api.One}})
	require.Equal(s.t, 1, results[0].Status.Placed, name)
}

// running is false for a zombie too, which a container's first process may never reap.
func running(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func TestNoPluginOutlivesAKilledServer(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	executable := s.build("plugins/zoo", zoo)
	s.serve("--plugins", "plugins", "--strategy-deadline", "1m")
	s.apply(fleet(2, api.Resources{api.CPU: 100 * api.One})...)
	require.NoError(t, s.useScorer(api.Strategy{Name: "zoo", Process: "zoo", SHA256: digest(executable), Config: misbehaving("children")}))
	s.placeThirteenCores("job")

	var pids []string
	require.Eventually(t, func() bool {
		pids = regexp.MustCompile(`pids (\d+) (\d+)`).FindStringSubmatch(strings.Join(s.scorer().Log, "\n"))
		return pids != nil
	}, patience, poll)
	plugin, _ := strconv.Atoi(pids[1])
	child, _ := strconv.Atoi(pids[2])
	require.True(t, running(plugin) && running(child))

	require.Error(t, s.stop(os.Kill))
	assert.Eventually(t, func() bool { return !running(plugin) && !running(child) }, patience, poll)
}

func TestProgramsRunOnlyFromThePluginFolder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	marker := filepath.Join(s.dir, "ran")
	script := fmt.Sprintf("#!/bin/sh\necho >%q\n", marker)
	for _, name := range []string{"outside", "plugins-too/outside", "plugins/inside"} {
		require.NoError(t, os.Chmod(s.write(name, script), 0o700))
	}
	sum := digest([]byte(script))
	s.serve("--plugins", "plugins")
	before := s.seq()

	for _, strategy := range []api.Strategy{
		{Process: "outside", SHA256: sum},
		{Process: "../outside", SHA256: sum},
		{Process: "../plugins-too/outside", SHA256: sum},
		{Process: filepath.Join(s.dir, "outside"), SHA256: sum},
		{Process: "inside", SHA256: digest(nil)},
		{Process: "uploaded", SHA256: sum, Module: []byte(script)},
		{WASM: filepath.Join(s.dir, "outside")},
		{Module: []byte(script)},
	} {
		strategy.Name = "stray"
		assert.ErrorIs(t, s.useScorer(strategy), api.ErrInvalid, "%+v", strategy)
		results, err := s.Apply(t.Context(), []api.Object{&strategy}, api.ApplyOptions{})
		require.NoError(t, err)
		assert.False(t, results[0].OK, "%+v", strategy)
	}
	assert.NoFileExists(t, marker)
	assert.Equal(t, before, s.seq())

	// The same script does run from the folder, though it is then found to be no plugin.
	assert.Error(t, s.useScorer(api.Strategy{Name: "inside", Process: "inside", SHA256: sum}))
	assert.FileExists(t, marker)
}

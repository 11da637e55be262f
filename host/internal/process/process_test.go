package process_test

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/internal/plugintest"
	"github.com/berth-scheduler/berth/host/internal/process"
	"github.com/berth-scheduler/berth/host/internal/strategy/fault"
	"github.com/berth-scheduler/berth/sdk/wire"
)

const (
	patient = 30 * time.Second
	// serverVariable makes the test binary act as a server with a plugin from this folder.
	serverVariable = "BERTH_TEST_SERVER_PLUGINS"
)

func spec(dir, name, checksum string, output io.Writer) process.Spec {
	return process.Spec{Dir: dir, Name: name, SHA256: checksum, Memory: 1 << 30, Startup: patient, Output: output}
}

// startWithChild starts a zoo that has a child of its own, and prints both pids.
func startWithChild(dir, checksum string, output io.Writer) (*process.Process, error) {
	p, err := process.Start(context.Background(), spec(dir, "zoo-scorer", checksum, output))
	if err == nil {
		config := `{"do": "children", "at_config": true}`
		var codec wire.Codec
		codec.Write(wire.OpConfigure)
		wire.Text(&codec, &config)
		_, err = p.Call(codec.Message(), patient)
	}
	return p, err
}

func TestMain(m *testing.M) {
	if dir := os.Getenv(serverVariable); dir != "" {
		if _, err := startWithChild(dir, os.Args[1], os.Stdout); err != nil {
			panic(err)
		}
		time.Sleep(patient)
		return
	}
	m.Run()
}

func alive(pid int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return syscall.Kill(pid, 0) == nil && !bytes.Contains(stat, []byte(") Z "))
}

func TestNothingOutlivesItsOwner(t *testing.T) {
	dir := t.TempDir()
	checksum := plugintest.SHA256(t, plugintest.ZooProcess(t, dir, "scorer"))
	check := func(t *testing.T, start func(output *os.File) (end func(plugin int))) {
		scratch, err := os.MkdirTemp("", "") //nolint:usetesting // The path of a socket must be short.
		require.NoError(t, err)
		defer os.RemoveAll(scratch)
		t.Setenv("TMPDIR", scratch)
		read, write, err := os.Pipe()
		require.NoError(t, err)
		defer read.Close()
		defer write.Close()
		end := start(write)
		require.NoError(t, read.SetDeadline(time.Now().Add(patient)))
		var plugin, child int
		_, err = fmt.Fscanf(bufio.NewReader(read), "pids %d %d", &plugin, &child)
		require.NoError(t, err)
		require.True(t, alive(plugin) && alive(child))
		end(plugin)
		require.Eventually(t, func() bool {
			left, _ := os.ReadDir(scratch)
			return !alive(plugin) && !alive(child) && len(left) == 0
		}, patient, 5*time.Millisecond)
	}
	t.Run("the server is killed", func(t *testing.T) {
		check(t, func(output *os.File) func(int) {
			server := exec.Command(os.Args[0], checksum)
			server.Env, server.Stdout, server.Stderr = append(os.Environ(), serverVariable+"="+dir), output, os.Stderr
			require.NoError(t, server.Start())
			return func(int) {
				require.NoError(t, server.Process.Kill())
				_ = server.Wait()
			}
		})
	})
	t.Run("the plugin is closed", func(t *testing.T) {
		check(t, func(output *os.File) func(int) {
			p, err := startWithChild(dir, checksum, output)
			require.NoError(t, err)
			return func(int) { p.Close() }
		})
	})
	t.Run("the plugin is frozen", func(t *testing.T) {
		check(t, func(output *os.File) func(int) {
			p, err := startWithChild(dir, checksum, output)
			require.NoError(t, err)
			return func(plugin int) {
				defer p.Close()
				require.NoError(t, syscall.Kill(plugin, syscall.SIGSTOP))
				// A request larger than every buffer on the way blocks in the sending.
				_, err := p.Call(make(wire.Words, 3<<20), 50*time.Millisecond)
				assert.ErrorIs(t, err, fault.Timeout)
			}
		})
	})
}

func TestOnlyThePluginFolderRuns(t *testing.T) {
	outside := t.TempDir()
	dir, ran := filepath.Join(outside, "plugins"), filepath.Join(outside, "ran")
	script := []byte("#!/bin/sh\n: > " + ran + "\necho hello\n")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "..data"), 0o700))
	for path, mode := range map[string]os.FileMode{"../script": 0o700, "..data/script": 0o700, "plain": 0o600} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, path), script, mode))
	}
	for link, target := range map[string]string{"relative": "../script", "absolute": filepath.Join(outside, "script"), "mounted": "..data/script"} {
		require.NoError(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "fifo"), 0o700))
	checksum := plugintest.SHA256(t, filepath.Join(outside, "script"))
	refused := func(dir, name, checksum, want string) {
		t.Helper()
		_, err := process.Start(t.Context(), spec(dir, name, checksum, io.Discard))
		assert.ErrorContains(t, err, want, name)
	}
	for name, want := range map[string]string{
		"../script": "plain name", filepath.Join(outside, "script"): "plain name", "..": "plain name", "": "plain name", "..data/script": "plain name",
		"relative": "escapes", "absolute": "escapes", "sh": `has no "sh"`, "plain": "executable file", "fifo": "executable file",
	} {
		refused(dir, name, checksum, want)
	}
	refused("", "script", checksum, "none is set")
	refused(dir, "mounted", "", "needs its sha256")
	refused(dir, "mounted", "0"+checksum, "has sha256 "+checksum)
	require.NoFileExists(t, ran)

	refused(dir, "mounted", checksum, "did not start as a Berth strategy")
	require.FileExists(t, ran, "a link that stays inside the folder is followed")

	require.NoError(t, os.WriteFile(filepath.Join(dir, "text"), []byte("hello"), 0o700))
	refused(dir, "text", plugintest.SHA256(t, filepath.Join(dir, "text")), `the plugin "text" cannot be run: exec format error`)
}

package agent

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
)

// patience is generous, for a loaded machine; a test that passes never waits for it.
const patience, tick = time.Minute, 10 * time.Millisecond

// cluster is an embedded Berth, whose agents run real processes.
type cluster struct {
	*host.Berth
	t           *testing.T
	token, work string
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	berth, err := host.Open(t.Context(), host.Options{})
	require.NoError(t, err)
	token, err := berth.CreateToken(t.Context(), api.TokenRequest{User: "fleet", Role: api.RoleAgent})
	require.NoError(t, err)
	work, err := os.MkdirTemp("", "berth-work") //nolint:usetesting // t.TempDir is closed to other users
	require.NoError(t, err)
	require.NoError(t, os.Chmod(work, 0o711))
	t.Cleanup(func() {
		assert.NoError(t, berth.Close())
		assert.NoError(t, os.RemoveAll(work))
	})
	return &cluster{berth, t, token.Secret, work}
}

func (c *cluster) options(name string) Options {
	opts := Options{
		Name: name, StateDir: c.t.TempDir(), WorkDir: c.work, Capacity: api.Resources{api.CPU: 8 * api.One},
		JoinToken: func() (string, error) { return c.token, nil },
		Connect: func(token string) (api.AgentService, error) {
			session, _ := c.Authenticate(token) // the service refuses an empty session
			return c.AsAgent(session), nil
		},
	}
	c.t.Cleanup(func() {
		_, err := KillTasks(context.Background(), opts)
		assert.NoError(c.t, err)
		// What a stopped agent left watching a task may yet write once, on finding its folder half removed.
		assert.Eventually(c.t, func() bool { return os.RemoveAll(opts.StateDir) == nil }, patience, tick)
	})
	return opts
}

// running is an agent that has been started.
type running struct {
	cancel context.CancelFunc
	// wait returns what Run did.
	wait func() error
}

func (r running) stop() error {
	r.cancel()
	return r.wait()
}

func (c *cluster) run(opts Options) running {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- Run(ctx, opts) }()
	r := running{cancel, sync.OnceValue(func() error { return <-done })}
	c.t.Cleanup(func() { _ = r.stop() })
	return r
}

func (c *cluster) apply(object api.Object) {
	c.t.Helper()
	_, err := api.OnlyResult(c.Apply(c.t.Context(), []api.Object{object}, api.ApplyOptions{}))
	require.NoError(c.t, err)
}

func (c *cluster) remove(kind api.Kind, name string) {
	c.t.Helper()
	_, err := api.OnlyResult(c.Delete(c.t.Context(), []api.Ref{{Kind: kind, Name: name}}, api.DeleteOptions{Force: true}))
	require.NoError(c.t, err)
}

func script(name, text string) *api.Job {
	return &api.Job{Name: name, Size: api.Resources{api.CPU: api.One}, Command: []string{"sh", "-c", text}}
}

// await returns the one item of a listing by name, once it is as wanted.
func await[T any](c *cluster, list func(context.Context, api.Query) (api.Page[T], error), name string, wanted func(T) bool) (item T) {
	c.t.Helper()
	require.Eventually(c.t, func() bool {
		page, err := list(c.t.Context(), api.Query{Name: name})
		if err == nil {
			item = page.Items[0]
		}
		return err == nil && wanted(item)
	}, patience, tick, name)
	return item
}

func (c *cluster) ended(job string) *api.Task {
	c.t.Helper()
	return await(c, c.Tasks, job, func(task *api.Task) bool { return task.State == api.TaskDone || task.State == api.TaskFailed })
}

// output waits until a log holds some text, and returns all of it.
func (c *cluster) output(q api.LogQuery, text string) (log string) {
	c.t.Helper()
	require.Eventually(c.t, func() bool {
		chunk, err := c.Log(c.t.Context(), q)
		log = string(chunk.Data)
		return err == nil && strings.Contains(log, text)
	}, patience, tick, "%q in the log of %s", text, q.Job)
	return log
}

// pid reads the number that a task prints on its first line.
func (c *cluster) pid(job string, attempt int) int {
	c.t.Helper()
	line, _, _ := strings.Cut(c.output(api.LogQuery{Job: job, Attempt: attempt}, "\n"), "\n")
	pid, err := strconv.Atoi(line)
	require.NoError(c.t, err)
	return pid
}

func (c *cluster) workFolders() []string {
	folders, _ := filepath.Glob(filepath.Join(c.work, "*"))
	return folders
}

func alive(pid int) bool { return syscall.Kill(pid, 0) == nil }

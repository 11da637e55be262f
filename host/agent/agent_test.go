package agent

import (
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

const sleeper = "echo $$; exec sleep 300"

func TestExitsAreReported(t *testing.T) {
	c := newCluster(t)
	c.run(c.options("h"))
	cases := []struct {
		command []string
		state   api.TaskState
		code    int
		reason  string
	}{
		{[]string{"true"}, api.TaskDone, 0, ""},
		{[]string{"sh", "-c", "exit 3"}, api.TaskFailed, 3, ""},
		{[]string{"sh", "-c", "kill -9 $$"}, api.TaskFailed, 137, "signal 9"},
		{[]string{"true; true"}, api.TaskFailed, 127, `cannot start "true; true"`},
		{[]string{"/etc/passwd"}, api.TaskFailed, 126, "permission denied"},
	}
	for i, want := range cases {
		c.apply(&api.Job{Name: strconv.Itoa(i), Size: api.Resources{api.CPU: api.One}, Command: want.command})
	}
	for i, want := range cases {
		task := c.ended(strconv.Itoa(i))
		assert.Equal(t, []any{want.state, want.code, 1}, []any{task.State, *task.ExitCode, task.Attempt}, want.command)
		assert.Contains(t, task.Reason, want.reason)
	}
	require.Eventually(t, func() bool { return len(c.workFolders()) == 0 }, patience, tick)
}

func (c *cluster) environment(job string, index int) map[string]string {
	env := map[string]string{}
	for line := range strings.Lines(c.output(api.LogQuery{Job: job, Index: index}, "END\n")) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		env[name] = value
	}
	return env
}

func TestEnvironment(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"a", "b"} {
		opts := c.options(name)
		opts.Address, opts.Capacity[api.GPU] = name+".example", 2*api.One
		c.run(opts)
	}
	gang := script("gang", "env; echo END; exec sleep 300")
	gang.Count, gang.Gang, gang.Size[api.GPU] = new(2), true, 2*api.One
	gang.Env = map[string]string{"MINE": "a b", "CUDA_VISIBLE_DEVICES": "7", "BERTH_JOB": "another"}
	c.apply(gang)
	members := []map[string]string{c.environment("gang", 0), c.environment("gang", 1)}
	first, second := members[0]["BERTH_HOST"]+".example", members[1]["BERTH_HOST"]+".example"
	assert.ElementsMatch(t, []string{"a.example", "b.example"}, []string{first, second})
	for i, env := range members {
		assert.Subset(t, env, map[string]string{
			"BERTH_JOB": "gang", "BERTH_TASK_INDEX": strconv.Itoa(i), "BERTH_TASK_COUNT": "2", "BERTH_ATTEMPT": "1", "BERTH_PEERS": first + "," + second,
			"MASTER_ADDR": first, "MASTER_PORT": masterPort("gang"), "WORLD_SIZE": "2", "RANK": strconv.Itoa(i), "CUDA_VISIBLE_DEVICES": "0,1", "MINE": "a b",
		})
	}

	c.apply(script("plain", "env; echo END"))
	plain := c.environment("plain", 0)
	assert.Subset(t, plain, map[string]string{"CUDA_VISIBLE_DEVICES": "", "BERTH_PEERS": ""})
	assert.NotContains(t, plain, "RANK")
}

func TestLogsAreBoundedAndKeptForEachAttempt(t *testing.T) {
	c := newCluster(t)
	opts := c.options("h")
	opts.LogBytes = 8 << 10
	c.run(opts)
	job := script("j", `seq 20000; echo attempt $BERTH_ATTEMPT >&2; test $BERTH_ATTEMPT = 2`)
	job.Restart = api.RestartOnFailure
	c.apply(job)
	require.Equal(t, 2, c.ended("j").Attempt)

	whole, err := c.Log(t.Context(), api.LogQuery{Job: "j"})
	require.NoError(t, err)
	assert.True(t, whole.Ended && whole.Attempt == 2 && whole.Next == whole.Size)
	assert.LessOrEqual(t, len(whole.Data), 8<<10)
	assert.Equal(t, whole.Size, whole.Skipped+int64(len(whole.Data)))
	assert.Equal(t, "20000\nattempt 1\n", c.output(api.LogQuery{Job: "j", Attempt: 1, Tail: new(2)}, "attempt"))
	_, err = c.Log(t.Context(), api.LogQuery{Job: "j", Attempt: 3})
	require.ErrorIs(t, err, api.ErrNotFound)
}

func TestOldestEndedLogIsDropped(t *testing.T) {
	c := newCluster(t)
	opts := c.options("h")
	opts.KeepLogBytes = 5000
	c.run(opts)
	for _, name := range []string{"old", "new"} {
		c.apply(script(name, "seq 1000"))
		c.ended(name)
	}
	c.output(api.LogQuery{Job: "new"}, "1000\n")
	require.Eventually(t, func() bool {
		_, err := c.Log(t.Context(), api.LogQuery{Job: "old"})
		return err != nil && strings.Contains(err.Error(), "dropped")
	}, patience, tick)
}

func TestCheckpointAndUsageAreReported(t *testing.T) {
	c := newCluster(t)
	c.run(c.options("h"))
	c.apply(script("j", `while sleep 0.2; do touch "$BERTH_CHECKPOINT_FILE"; done`))
	first := await(c, c.Tasks, "j", func(task *api.Task) bool { return task.Checkpoint != 0 })
	await(c, c.Tasks, "j", func(task *api.Task) bool { return task.Checkpoint > first.Checkpoint })
	require.Eventually(t, func() bool {
		explanation, err := c.Explain(t.Context(), api.Ref{Kind: api.KindTask, Name: "j/0"})
		return err == nil && explanation.Tasks[0].Usage[api.Memory] > 0
	}, patience, tick)
}

func TestPreemptorStartsOnceItsVictimIsGone(t *testing.T) {
	c := newCluster(t)
	c.run(c.options("h"))
	victim := script("victim", `trap 'echo saved; exit 0' TERM; echo $$; while :; do sleep 0.1; done`)
	victim.Size[api.CPU], victim.Grace = 8*api.One, new(api.Duration(time.Hour))
	c.apply(victim)
	pid := c.pid("victim", 1)
	urgent := script("urgent", "! kill -0 "+strconv.Itoa(pid))
	urgent.Priority = 10
	c.apply(urgent)
	assert.Equal(t, api.TaskDone, c.ended("urgent").State)
	c.output(api.LogQuery{Job: "victim", Attempt: 1}, "saved")
	again := await(c, c.Tasks, "victim", func(task *api.Task) bool { return task.Attempt == 2 })
	assert.Equal(t, 1, again.Preemptions)
}

func TestNextAgentTakesUpTasksAndKeepsAnAdminsChanges(t *testing.T) {
	c := newCluster(t)
	opts := c.options("h")
	first := c.run(opts)
	c.apply(script("stays", sleeper))
	c.apply(script("ends", sleeper))
	stays, ends := c.pid("stays", 1), c.pid("ends", 1)
	require.ErrorContains(t, Run(t.Context(), opts), "another agent is running")
	for _, change := range []api.HostChange{{Resize: api.Resources{api.CPU: 4 * api.One}}, {Cordon: new(true)}} {
		_, err := c.ChangeHost(t.Context(), "h", change, false)
		require.NoError(t, err)
	}
	require.NoError(t, first.stop())
	require.NoError(t, syscall.Kill(ends, syscall.SIGINT))

	opts.Labels, opts.JoinToken = api.Labels{"zone": "a"}, nil
	c.run(opts)
	assert.Equal(t, 130, *c.ended("ends").ExitCode)
	assert.Equal(t, stays, c.pid("stays", 0))
	h := await(c, c.Hosts, "h", func(h *api.Host) bool { return h.Labels["zone"] == "a" })
	assert.Equal(t, []any{4 * api.One, true}, []any{h.Capacity[api.CPU], h.IsCordoned()})

	c.remove(api.KindJob, "stays")
	await(c, c.Hosts, "h", func(h *api.Host) bool { return h.Status.Allocated[api.CPU] == 0 })
	assert.False(t, alive(stays))
}

func TestTaskOfAKilledKeeperRunsAgain(t *testing.T) {
	c := newCluster(t)
	c.run(c.options("h"))
	c.apply(script("j", "echo $PPID; exec sleep 300"))
	require.NoError(t, syscall.Kill(c.pid("j", 1), syscall.SIGKILL))
	assert.True(t, alive(c.pid("j", 2)))
}

func TestDeletedHostKillsItsTasksAndMayJoinAgain(t *testing.T) {
	c := newCluster(t)
	opts := c.options("h")
	first := c.run(opts)
	c.apply(script("j", sleeper))
	pid := c.pid("j", 1)
	c.remove(api.KindHost, "h")
	require.ErrorIs(t, first.wait(), api.ErrGone)
	assert.False(t, alive(pid))
	c.run(opts)
	assert.True(t, alive(c.pid("j", 2)))
}

func TestRevokedAgentLeavesItsTasksToKillTasks(t *testing.T) {
	c := newCluster(t)
	opts := c.options("h")
	agent := c.run(opts)
	c.apply(script("j", sleeper))
	pid := c.pid("j", 1)
	tokens, err := c.Tokens(t.Context())
	require.NoError(t, err)
	require.NoError(t, c.RevokeToken(t.Context(), tokens[len(tokens)-1].ID))
	require.ErrorIs(t, agent.wait(), api.ErrUnauthenticated)
	assert.True(t, alive(pid))
	killed, err := KillTasks(t.Context(), opts)
	require.NoError(t, err)
	assert.Equal(t, 1, killed)
	assert.False(t, alive(pid))
}

func TestChangingPoolTakesTheJoiningToken(t *testing.T) {
	c := newCluster(t)
	c.apply(&api.Pool{Name: "gpu"})
	opts := c.options("h")
	first := c.run(opts)
	c.apply(script("j", sleeper))
	pid := c.pid("j", 1)
	require.NoError(t, first.stop())

	moved := opts
	moved.Pool = "gpu"
	require.ErrorIs(t, c.run(moved).wait(), api.ErrConflict)
	assert.True(t, alive(pid), "a refused move costs no work")

	second := c.run(opts)
	c.remove(api.KindJob, "j")
	await(c, c.Hosts, "h", func(h *api.Host) bool { return h.Status.Allocated[api.CPU] == 0 })
	require.NoError(t, second.stop())
	c.run(moved)
	await(c, c.Hosts, "h", func(h *api.Host) bool { return h.Pool == "gpu" })
}

package e2e

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

// trainer is the name under which this test binary is one rank of a training job.
const trainer = "berth-trainer"

func init() {
	if filepath.Base(os.Args[0]) != trainer {
		return
	}
	rank, _ := strconv.Atoi(os.Getenv("RANK"))
	world, _ := strconv.Atoi(os.Getenv("WORLD_SIZE"))
	master, reduce := net.JoinHostPort(os.Getenv("MASTER_ADDR"), os.Getenv("MASTER_PORT")), contribute
	if rank == 0 {
		reduce = func(master string, value int) (int, error) { return gather(master, world-1, value) }
	}
	sum, err := reduce(master, 1<<rank)
	if err != nil {
		panic(err)
	}
	fmt.Printf("rank %d of %d has %d\n", rank, world, sum)
	os.Exit(0)
}

// gather is rank 0's part of an all-reduce, which meets as torch.distributed does with env://.
func gather(master string, peers, sum int) (int, error) {
	listener, err := net.Listen("tcp", master)
	if err != nil {
		return 0, err
	}
	for range peers {
		peer, err := listener.Accept()
		if err != nil {
			return 0, err
		}
		var value int
		if _, err := fmt.Fscanln(peer, &value); err != nil {
			return 0, err
		}
		sum += value
		defer func() { fmt.Fprintln(peer, sum) }()
	}
	return sum, nil
}

func contribute(master string, value int) (sum int, err error) {
	conn, err := net.Dial("tcp", master)
	for giveUp := time.Now().Add(patience); err != nil && time.Now().Before(giveUp); time.Sleep(poll) {
		conn, err = net.Dial("tcp", master)
	}
	if err == nil {
		fmt.Fprintln(conn, value)
		_, err = fmt.Fscanln(conn, &sum)
	}
	return sum, err
}

func TestGangMeetsByItsEnvironment(t *testing.T) {
	s, _, _ := pair(t)
	self, err := os.Executable()
	require.NoError(t, err)
	program, err := os.ReadFile(self)
	require.NoError(t, err)
	path := filepath.Join(openDir(t), trainer)
	require.NoError(t, os.WriteFile(path, program, 0o700))
	require.NoError(t, os.Chmod(path, 0o755))
	// The default port may be in use on the machine that runs the test.
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	port := strconv.Itoa(free.Addr().(*net.TCPAddr).Port)
	require.NoError(t, free.Close())

	s.apply(&api.Job{Name: "train", Count: new(4), Gang: true, Size: api.Resources{api.CPU: api.One}, Command: []string{path}, Env: map[string]string{"MASTER_PORT": port}})
	for rank := range 4 {
		assert.Equal(t, fmt.Sprintf("rank %d of 4 has 15\n", rank), s.berth("logs", api.TaskName("train", rank), "--follow"))
	}
	require.Eventually(t, func() bool { return all(t, s.Jobs)[0].Status.Done == 4 }, patience, poll)
}

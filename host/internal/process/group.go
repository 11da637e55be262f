package process

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// watchdog waits for the end of a pipe that only this process holds. That
// comes however this process ends, so the group is killed even after kill -9.
const watchdog = `trap '' HUP INT TERM; read -r _; rm -rf -- "$1"; kill -s KILL 0`

// group is the process group of a plugin and its children.
type group struct {
	leader   *exec.Cmd
	lifeline *os.File

	mu sync.Mutex
	// id is zero when there is no group to kill. The leader is reaped only after that, so id is never a stranger's.
	id int
}

// newGroup starts a watchdog that leads a new group, and removes a folder when it ends it.
func newGroup(folder string) (*group, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer read.Close()
	leader := exec.Command("/bin/sh", "-c", watchdog, "watchdog", folder)
	leader.Stdin, leader.Env, leader.Dir = read, []string{searchPath}, "/"
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := leader.Start(); err != nil {
		_ = write.Close()
		if errors.Is(err, fs.ErrNotExist) {
			// An image without a shell: the plugin leads the group, and ends with the container.
			return &group{}, nil
		}
		return nil, fmt.Errorf("start the plugin's watchdog: %w", err)
	}
	return &group{leader: leader, lifeline: write, id: leader.Process.Pid}, nil
}

func (g *group) start(cmd *exec.Cmd) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	dieWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return err
	}
	if g.id == 0 {
		g.id = cmd.Process.Pid
	}
	return nil
}

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.id == 0 {
		return
	}
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	g.id = 0
	if g.leader != nil {
		_ = g.lifeline.Close()
		_ = g.leader.Wait()
	}
}

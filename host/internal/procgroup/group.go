// Package procgroup keeps child processes from outliving this one.
package procgroup

import (
	"cmp"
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

// Group is the process group of a child and its own children.
type Group struct {
	leader   *exec.Cmd
	lifeline *os.File

	mu sync.Mutex
	// id is zero when there is no group to kill. The leader is reaped only after that, so id is never a stranger's.
	id int
}

// New starts a watchdog that leads a new group, and removes a folder, if one is named, when it ends it.
func New(folder string) (*Group, error) {
	read, write, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer read.Close()
	leader := exec.Command("/bin/sh", "-c", watchdog, "watchdog", folder)
	leader.Stdin, leader.Env, leader.Dir = read, []string{"PATH=/usr/bin:/bin"}, "/"
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := leader.Start(); err != nil {
		_ = write.Close()
		if errors.Is(err, fs.ErrNotExist) {
			// An image without a shell: the child leads the group, and ends with the container.
			return &Group{}, nil
		}
		return nil, fmt.Errorf("start a watchdog: %w", err)
	}
	return &Group{leader: leader, lifeline: write, id: leader.Process.Pid}, nil
}

// Start starts a command in the group. It keeps the command's other attributes.
func (g *Group) Start(cmd *exec.Cmd) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	cmd.SysProcAttr = cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setpgid, cmd.SysProcAttr.Pgid = true, g.id
	if err := cmd.Start(); err != nil {
		return err
	}
	if g.id == 0 {
		g.id = cmd.Process.Pid
	}
	return nil
}

// Kill ends every process of the group.
func (g *Group) Kill() { g.end(true) }

// Disband lets whatever is still in the group run on, unwatched.
func (g *Group) Disband() { g.end(false) }

func (g *Group) end(kill bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.id == 0 {
		return
	}
	if kill {
		_ = syscall.Kill(-g.id, syscall.SIGKILL)
	}
	g.id = 0
	if g.leader != nil {
		_ = g.leader.Process.Kill()
		_ = g.leader.Wait()
		_ = g.lifeline.Close()
	}
}

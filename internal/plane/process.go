package plane

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"time"
)

// Process is a program whose output goes to a file in the plane's folder.
type Process struct {
	*exec.Cmd
	log    string
	exited chan struct{}
}

// Run starts a program with none of the user's settings.
func (p *Plane) Run(program string, args ...string) (*Process, error) {
	process := &Process{Cmd: exec.Command(program, args...), log: p.Path(filepath.Base(program) + ".log"), exited: make(chan struct{})}
	log, err := os.Create(process.log)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	process.Stdout, process.Stderr, process.SysProcAttr = log, log, dieWithParent()
	process.Env = []string{"HOME=" + p.dir, "ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}
	if err := process.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = process.Wait()
		close(process.exited)
	}()
	return process, nil
}

// Output is what it has written so far.
func (p *Process) Output() string {
	log, _ := os.ReadFile(p.log)
	return string(log)
}

// Err is nil while it runs, and then has the end of its output.
func (p *Process) Err() error {
	select {
	case <-p.exited:
		log := p.Output()
		return fmt.Errorf("%s ended with %s:\n%s", p.Path, p.ProcessState, log[max(0, len(log)-4000):])
	default:
		return nil
	}
}

// Kill ends it as kill -9 does, and returns the CPU time that it has used. The process may be nil.
func (p *Process) Kill() time.Duration {
	if p == nil {
		return 0
	}
	_ = p.Process.Kill()
	<-p.exited
	return p.ProcessState.UserTime() + p.ProcessState.SystemTime()
}

package proc

import (
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"golang.org/x/sys/unix"
)

// zombie is SZOMB of sys/proc.h.
const zombie = 5

// List returns the processes that the caller may see.
func List() ([]Process, error) {
	all, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	if err != nil {
		return nil, err
	}
	table := make([]Process, len(all))
	for i := range all {
		info := &all[i]
		p := Process{PID: int(info.Proc.P_pid), Parent: int(info.Eproc.Ppid), Group: int(info.Eproc.Pgid), Zombie: info.Proc.P_stat == zombie}
		// What fails below is a process that has just ended, or another user's.
		p.Session, _ = unix.Getsid(p.PID)
		details := process.Process{Pid: info.Proc.P_pid}
		if times, err := details.Times(); err == nil {
			p.CPU = time.Duration((times.User + times.System) * float64(time.Second))
		}
		if memory, err := details.MemoryInfo(); err == nil {
			p.Memory = int64(memory.RSS)
		}
		table[i] = p
	}
	return table, nil
}

// Boot names the stretch of time within which a pid has its meaning.
func Boot() (string, error) { return unix.Sysctl("kern.bootsessionuuid") }

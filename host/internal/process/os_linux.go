package process

import (
	"fmt"
	"os"
	"syscall"
)

// dieWithParent binds a child to the thread that starts it, which must therefore outlive it.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// memoryInUse is a process's resident memory, less the files that it maps.
func memoryInUse(pid int) int64 {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", pid))
	var size, resident, shared int64
	_, _ = fmt.Sscan(string(text), &size, &resident, &shared)
	return (resident - shared) * int64(os.Getpagesize())
}

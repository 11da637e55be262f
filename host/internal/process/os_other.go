//go:build !linux

package process

import "syscall"

// dieWithParent leaves it to the watchdog.
func dieWithParent(*syscall.SysProcAttr) {}

// memoryInUse is not known without cgo.
func memoryInUse(int) int64 { return 0 }

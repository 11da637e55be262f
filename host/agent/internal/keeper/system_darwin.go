package keeper

import (
	"os"
	"syscall"
)

func self() (string, error) { return os.Executable() }

// confine has nothing to add to the process group on macOS.
func confine(*syscall.SysProcAttr) error { return nil }

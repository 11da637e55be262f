package wasm

import (
	"fmt"
	"syscall"

	"github.com/tetratelabs/wazero/experimental"
)

// memory is a guest's memory, mapped once at its limit. It costs only the pages
// that are touched, grows without copying, and goes back to the system the
// moment its instance closes.
type memory struct {
	mapped []byte
	size   int64
	// exhausted is set when the guest asked for more than the limit.
	exhausted bool
}

func newMemory(limit int64) (*memory, error) {
	mapped, err := syscall.Mmap(-1, 0, int(limit), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE|syscall.MAP_NORESERVE)
	if err != nil {
		return nil, fmt.Errorf("map %s of memory: %w", mebibytes(limit), err)
	}
	return &memory{mapped: mapped}, nil
}

func (m *memory) Allocate(_, _ uint64) experimental.LinearMemory { return m }

func (m *memory) Reallocate(size uint64) []byte {
	if size > uint64(len(m.mapped)) {
		m.exhausted = true
		return nil
	}
	m.size = int64(size)
	return m.mapped[:size:size]
}

// Free leaves the work to unmap, which also runs when wazero fails half way through instantiating.
func (*memory) Free() {}

func (m *memory) unmap() { _ = syscall.Munmap(m.mapped) }

func mebibytes(size int64) string { return fmt.Sprintf("%.4g MiB", float64(size)/(1<<20)) }

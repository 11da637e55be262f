//go:build wasm

package guest

import (
	"unsafe"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/wire"
)

var (
	server *wire.Server
	buffer wire.Words
)

// Serve makes the strategy answer Berth's calls. Call it from init, because a
// module's main never runs.
func Serve(definition sdk.Definition) { server = wire.NewServer(definition) }

//go:wasmexport berth_buffer
func makeBuffer(size uint32) uint32 {
	buffer = make(wire.Words, size/wire.WordSize)
	return address(buffer)
}

//go:wasmexport berth_call
func call(size uint32) uint64 {
	if server == nil {
		panic("no strategy is served: call guest.Serve from init, not from main")
	}
	reply := server.Handle(buffer[:size/wire.WordSize])
	return uint64(address(reply))<<32 | uint64(len(reply)*wire.WordSize)
}

func address(words wire.Words) uint32 {
	return uint32(uintptr(unsafe.Pointer(unsafe.SliceData(words))))
}

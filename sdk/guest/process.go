//go:build !wasm

package guest

import (
	"os"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/rpc"
	"github.com/berth-scheduler/berth/sdk/wire"
)

// Serve answers Berth's calls until Berth hangs up, and then ends the process.
func Serve(definition sdk.Definition) {
	rpc.Serve(wire.NewServer(definition).Handle)
	os.Exit(0)
}

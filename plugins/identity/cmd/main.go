// Command cmd is identity as a WebAssembly module or a process.
package main

import (
	"github.com/berth-scheduler/berth/plugins/identity"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(identity.Definition) }

func main() {}

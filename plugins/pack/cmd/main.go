// Command cmd is pack as a WebAssembly module or a process.
package main

import (
	"github.com/berth-scheduler/berth/plugins/pack"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(pack.Definition) }

func main() {}

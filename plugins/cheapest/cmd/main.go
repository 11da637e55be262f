// Command cmd is cheapest as a WebAssembly module or a process.
package main

import (
	"github.com/berth-scheduler/berth/plugins/cheapest"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(cheapest.Definition) }

func main() {}

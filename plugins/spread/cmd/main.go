// Command cmd is spread as a WebAssembly module or a process.
package main

import (
	"github.com/berth-scheduler/berth/plugins/spread"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(spread.Definition) }

func main() {}

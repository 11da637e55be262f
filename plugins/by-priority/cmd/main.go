// Command cmd is by-priority as a WebAssembly module or a process.
package main

import (
	bypriority "github.com/berth-scheduler/berth/plugins/by-priority"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(bypriority.Definition) }

func main() {}

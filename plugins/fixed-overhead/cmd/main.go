// Command cmd is fixed-overhead as a WebAssembly module or a process.
package main

import (
	fixedoverhead "github.com/berth-scheduler/berth/plugins/fixed-overhead"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(fixedoverhead.Definition) }

func main() {}

// Command cmd is oldest-first as a WebAssembly module or a process.
package main

import (
	oldestfirst "github.com/berth-scheduler/berth/plugins/oldest-first"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(oldestfirst.Definition) }

func main() {}

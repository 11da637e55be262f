// Command cmd is eks as a WebAssembly module or a process.
package main

import (
	"github.com/berth-scheduler/berth/plugins/eks"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(eks.Definition) }

func main() {}

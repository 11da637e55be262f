// Command cmd is aks as a WebAssembly module or a process.
package main

import (
	"github.com/berth-scheduler/berth/plugins/aks"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(aks.Definition) }

func main() {}

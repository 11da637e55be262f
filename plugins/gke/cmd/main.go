// Command cmd is gke as a WebAssembly module or a process.
package main

import (
	"github.com/berth-scheduler/berth/plugins/gke"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(gke.Definition) }

func main() {}

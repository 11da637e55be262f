// Command cmd is best-fit as a WebAssembly module or a process.
package main

import (
	bestfit "github.com/berth-scheduler/berth/plugins/best-fit"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(bestfit.Definition) }

func main() {}

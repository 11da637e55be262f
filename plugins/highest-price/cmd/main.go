// Command cmd is highest-price as a WebAssembly module or a process.
package main

import (
	highestprice "github.com/berth-scheduler/berth/plugins/highest-price"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(highestprice.Definition) }

func main() {}

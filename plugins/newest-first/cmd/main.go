// Command cmd is newest-first as a WebAssembly module or a process.
package main

import (
	newestfirst "github.com/berth-scheduler/berth/plugins/newest-first"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(newestfirst.Definition) }

func main() {}

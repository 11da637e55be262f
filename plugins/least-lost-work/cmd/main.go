// Command cmd is least-lost-work as a WebAssembly module or a process.
package main

import (
	leastlostwork "github.com/berth-scheduler/berth/plugins/least-lost-work"
	"github.com/berth-scheduler/berth/sdk/guest"
)

func init() { guest.Serve(leastlostwork.Definition) }

func main() {}

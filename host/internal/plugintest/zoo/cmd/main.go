// The zoo as a module or a process.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/internal/plugintest/zoo"
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/guest"
)

// variant is what must be settled before there is a config: a role, hang or
// crash. The linker sets it for a module, and a process is named zoo-VARIANT.
var variant = string(sdk.RoleScorer)

func init() {
	if len(os.Args) > 0 {
		if name, found := strings.CutPrefix(filepath.Base(os.Args[0]), "zoo-"); found {
			variant = name
		}
	}
	switch variant {
	case "hang":
		fmt.Fprintln(os.Stderr, "about to hang")
		time.Sleep(time.Hour)
	case "crash":
		panic("stillborn")
	}
	guest.Serve(zoo.Definition(sdk.Role(variant)))
}

func main() {}

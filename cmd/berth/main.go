// Command berth is Berth's server, client, simulator and plugin toolkit.
package main

import (
	"os"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}

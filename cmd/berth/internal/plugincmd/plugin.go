// Package plugincmd holds berth plugin, the commands of a strategy's author.
package plugincmd

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
)

// Commands returns berth plugin.
func Commands() []*cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "Write, build, test and sign a strategy",
		Example: `  berth plugin new mine --role scorer
  berth plugin build mine -o mine.wasm
  berth plugin test mine.wasm
  berth strategy use scorer mine.wasm`,
	}
	cmd.AddCommand(newCommand(), buildCommand(), testCommand(), benchCommand(), signCommand())
	return []*cobra.Command{cmd}
}

var plainPath = regexp.MustCompile(`^[\w./@+,:=-]+$`)

// typed writes a path as it must be typed into a shell.
func typed(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainPath.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

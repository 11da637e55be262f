package plugincmd

import (
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/plugin/conformance"
)

// subjectFlags say how a server would run the strategy.
type subjectFlags struct {
	config, memory string
	deadline       api.Duration
}

func addSubjectFlags(cmd *cobra.Command) *subjectFlags {
	f := &subjectFlags{deadline: api.Duration(100 * time.Millisecond)}
	cmd.Flags().StringVar(&f.config, "config", "", "a YAML or JSON `file` of the strategy's settings")
	cmd.Flags().StringVar(&f.memory, "wasm-memory", "256Mi", "the most memory for a module, as a `size`")
	cli.DurationFlag(cmd, &f.deadline, "strategy-deadline", "the longest duration of one call")
	return f
}

func (f *subjectFlags) subject(cmd *cobra.Command, file string) (conformance.Subject, error) {
	memory, err := api.ParseQuantity(f.memory)
	if err != nil {
		return conformance.Subject{}, cli.Usagef("--wasm-memory: %v", err)
	}
	subject := conformance.Subject{File: file, Memory: int64(memory / api.One), Deadline: time.Duration(f.deadline), CacheDir: cli.CacheDir()}
	if f.config != "" {
		subject.Config, err = cli.ReadConfig(cmd, f.config)
	}
	return subject, err
}

func writeHeading(w io.Writer, file string, about conformance.About) {
	if about.Role != "" {
		cli.Linef(w, "%s: %s, version %s, as %s\n", file, about.Role, about.Version, about.Runtime)
	}
}

// suggestUse says how to put the strategy to work.
func (f *subjectFlags) suggestUse(cmd *cobra.Command, file string, about conformance.About) {
	if about.Runtime == api.RuntimeProcess {
		cli.Notef(cmd, "Next: copy %s into the server's --plugins folder, apply a Strategy with its `process` name and `sha256`,\nand run berth strategy use %s NAME", typed(file), about.Role)
		return
	}
	var config string
	if f.config != "" {
		config = " --config " + typed(f.config)
	}
	cli.Notef(cmd, "Next: berth strategy use %s %s%s", about.Role, typed(file), config)
}

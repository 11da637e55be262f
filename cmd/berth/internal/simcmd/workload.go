package simcmd

import (
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/sim"
)

// workload has the flags that simulate and compare share.
type workload struct {
	files            []string
	plugins          string
	until, bootDelay api.Duration
}

func workloadFlags(cmd *cobra.Command) *workload {
	w := &workload{until: api.Never, bootDelay: sim.DefaultBootDelay}
	cli.FilesFlag(cmd, &w.files)
	cli.Require(cmd, "file")
	cmd.Flags().StringVar(&w.plugins, "plugins", "", "the `folder` that process strategies start from")
	cli.DurationFlag(cmd, &w.until, "until", "stop at this virtual time (default: when nothing lies ahead)")
	cli.DurationFlag(cmd, &w.bootDelay, "boot-delay", "how long a bought host takes to come up (default "+sim.DefaultBootDelay.String()+")")
	return w
}

func (w *workload) options(cmd *cobra.Command) sim.Options {
	opts := sim.Options{
		PluginDir: w.plugins, BootDelay: &w.bootDelay, CacheDir: cli.CacheDir(),
		Logger: slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{ReplaceAttr: withoutTime})),
	}
	if w.until != api.Never {
		opts.Until = &w.until
	}
	return opts
}

// withoutTime drops the wall clock from log lines, where it would be taken for the virtual one.
func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

// Package simcmd has the commands that run workloads without a server.
package simcmd

import (
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/policy"
	"github.com/berth-scheduler/berth/host/sim"
	"github.com/berth-scheduler/berth/plugins"
)

// Commands returns simulate and import.
func Commands() []*cobra.Command { return []*cobra.Command{simulateCommand(), importCommand()} }

func simulateCommand() *cobra.Command {
	var files, strategies []string
	var policyPath string
	var until api.Duration
	var bootDelay api.Duration
	var opts sim.Options
	cmd := &cobra.Command{
		Use:   "simulate -f FILE",
		Short: "Run a workload through the real scheduler on a virtual clock",
		Long: `Run a workload through the real core, strategies and policies on a virtual clock.

Any object may carry "at: 90s", when it is applied, and "delete: true". A host may
carry a change, such as "change: {drain: true, grace: 30s}". A task ends after its
job's duration. A refused object is a result, and the exit status stays 0.`,
		Example: `  berth simulate -f fleet.yaml -f jobs.yaml
  berth simulate -f trace.yaml --strategy scorer=mine.wasm --policy policies/ --until 24h
  berth simulate -f trace.yaml -o json | jq .summary.allocated`,
		Args: cli.NoPaths,
	}
	flags := cmd.Flags()
	cli.FilesFlag(cmd, &files)
	cli.Require(cmd, "file")
	flags.StringArrayVar(&strategies, "strategy", nil, "fill a role in every pool: `ROLE=NAME` or ROLE=FILE.wasm; may repeat")
	flags.StringVar(&policyPath, "policy", "", "a `folder` of Rego, one .rego file or a bundle")
	flags.StringVar(&opts.PluginDir, "plugins", "", "the `folder` that process strategies start from")
	cli.DurationFlag(cmd, &until, "until", "stop at this virtual time (default: when nothing lies ahead)")
	cli.DurationFlag(cmd, &bootDelay, "boot-delay", "how long a bought host takes to come up (default "+sim.DefaultBootDelay.String()+")")
	cli.CompleteFlag(cmd, "strategy", completeShipped)
	format := cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if flags.Changed("until") && until != api.Never {
			opts.Until = &until
		}
		if flags.Changed("boot-delay") {
			opts.BootDelay = &bootDelay
		}
		if opts.Strategies, err = cli.Strategies(cmd.Context(), strategies); err != nil {
			return err
		}
		if flags.Changed("policy") {
			if opts.Policies, err = policy.Read(policyPath); err != nil {
				return err
			}
		}
		result, err := simulate(cmd, files, opts)
		if err != nil {
			return err
		}
		return format.Print(cmd, result, func(w io.Writer) error { return writeSummary(w, result) })
	}
	return cmd
}

func simulate(cmd *cobra.Command, files []string, opts sim.Options) (*sim.Result, error) {
	entries, err := cli.ReadManifests(cmd, files)
	if err != nil {
		return nil, err
	}
	opts.CacheDir = cli.CacheDir()
	opts.Logger = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{ReplaceAttr: withoutTime}))
	if term.IsTerminal(int(os.Stderr.Fd())) {
		bar := progress{began: time.Now()}
		defer bar.clear()
		opts.Progress = bar.show
	}
	return sim.Run(cmd.Context(), entries, opts)
}

// withoutTime drops the wall clock from log lines, where it would be taken for the virtual one.
func withoutTime(_ []string, attr slog.Attr) slog.Attr {
	if attr.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return attr
}

func completeShipped(*cobra.Command, []string, string) (choices []string, _ cobra.ShellCompDirective) {
	for _, shipped := range plugins.All() {
		choices = append(choices, string(shipped.Role)+"="+shipped.Name)
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// progress draws a bar once a run has proved long.
type progress struct {
	began time.Time
	bar   *progressbar.ProgressBar
}

func (p *progress) show(done, total int) {
	if p.bar == nil {
		if time.Since(p.began) < 500*time.Millisecond {
			return
		}
		p.bar = progressbar.NewOptions(total,
			progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("simulating"),
			progressbar.OptionShowCount(), progressbar.OptionThrottle(100*time.Millisecond))
	}
	// Tasks may run on after the last object, so the bar is never quite full.
	_ = p.bar.Set(min(done, total-1))
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}

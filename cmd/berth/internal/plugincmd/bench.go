package plugincmd

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/plugin/conformance"
)

func benchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench FILE",
		Short: "Time a strategy's decisions beside the built-in's",
		Long: `Time one decision over batches of several sizes, beside the role's built-in, which is compiled in.

Berth caches a scorer's scores. A task of a size that it has seen lately costs a call about the few
hosts that changed, and only a new size costs a call about every kind of host.`,
		Example: `  berth plugin bench mine.wasm
  berth plugin bench mine.wasm --config settings.yaml -o json`,
		Args: cli.Args("FILE"),
	}
	flags, format := addSubjectFlags(cmd), cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		subject, err := flags.subject(cmd, args[0])
		if err != nil {
			return err
		}
		costs, err := conformance.Bench(cmd.Context(), subject)
		if err != nil {
			return err
		}
		if err := format.Print(cmd, costs, func(w io.Writer) error { return writeCosts(w, subject.File, costs) }); err != nil {
			return err
		}
		flags.suggestUse(cmd, subject.File, costs.About)
		return nil
	}
	return cmd
}

func writeCosts(w io.Writer, file string, costs *conformance.Costs) error {
	writeHeading(w, file, costs.About)
	table := cli.NewTable("DECISION OVER", "THIS", "BUILT-IN ("+costs.Builtin+")", "RATIO")
	for _, cost := range costs.Decisions {
		table.Row(cost.Over, micros(cost.Strategy), micros(cost.Builtin), fmt.Sprintf("%.1fx", cost.Strategy.Seconds()/cost.Builtin.Seconds()))
	}
	return table.Flush(w)
}

func micros(d time.Duration) string { return fmt.Sprintf("%.2f µs", d.Seconds()*1e6) }

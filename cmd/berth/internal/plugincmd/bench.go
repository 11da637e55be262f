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
	return asTrial(&cobra.Command{
		Use:   "bench FILE",
		Short: "Time a strategy's decisions beside the built-in's",
		Long: `Time one decision over batches of several sizes, beside the role's built-in, which is compiled in.

Berth caches a scorer's scores. A task of a size that it has seen lately costs a call about the few
hosts that changed, and only a new size costs a call about every kind of host.`,
		Example: `  berth plugin bench mine.wasm
  berth plugin bench mine.wasm --config settings.yaml -o json`,
	}, bench)
}

func bench(t *trial) error {
	costs, err := conformance.Bench(t.cmd.Context(), t.subject)
	if err != nil {
		return err
	}
	if err := t.format.Print(t.cmd, costs, func(w io.Writer) error { return writeCosts(w, t.subject.File, costs) }); err != nil {
		return err
	}
	t.suggestUse(costs.About)
	return nil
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

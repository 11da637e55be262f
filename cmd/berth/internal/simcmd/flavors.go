package simcmd

import (
	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/importer"
)

func flavorsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "flavors FILE",
		Short: "Import a catalogue of instance types",
		Long: `Write a flavor for each row of a CSV file, or of standard input for -, on standard output.

It needs the columns name, vcpu, and one of memory_mib, memory_gib and memory_gb. It also
reads gpus, disk_gib or disk_gb, max_pods, arch and price_usd_hour.`,
		Example: "  berth import flavors instance-types.csv | berth apply -f -",
		Args:    cli.Args("FILE"),
	}
	format := cli.FormatFlag(cmd, cli.YAML, cli.JSON)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return runImport(cmd, *format, args, func(in []importer.Input) (importer.Trace, error) { return importer.Flavors(in[0]) })
	}
	return cmd
}

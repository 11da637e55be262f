package plugincmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/plugin/conformance"
)

func testCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test FILE",
		Short: "Check that a module or executable keeps the rules of its role",
		Long: `Ask a strategy ordinary, odd and large questions, and check that its answers are valid, that they
depend on nothing but the request, and that it keeps within a server's limits. No server is needed.

A module runs in the sandbox. An executable runs with your own rights, so test only one that you trust.`,
		Example: `  berth plugin test mine.wasm
  berth plugin test mine.wasm --config settings.yaml -o json`,
		Args: cli.Args("FILE"),
	}
	flags, format := addSubjectFlags(cmd), cli.OutputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		subject, err := flags.subject(cmd, args[0])
		if err != nil {
			return err
		}
		report, err := conformance.Test(cmd.Context(), subject)
		if err != nil {
			return err
		}
		if err := format.Print(cmd, report, func(w io.Writer) error { writeReport(w, subject.File, report); return nil }); err != nil {
			return err
		}
		if failed := report.Failed(); failed > 0 {
			return fmt.Errorf("%s failed %d of %s", subject.File, failed, cli.Count(len(report.Checks), "check"))
		}
		cli.Notef(cmd, "\nAll %d checks passed.", len(report.Checks))
		flags.suggestUse(cmd, subject.File, report.About)
		return nil
	}
	return cmd
}

func writeReport(w io.Writer, file string, report *conformance.Report) {
	writeHeading(w, file, report.About)
	// One flaw often fails several checks, and its advice and stack trace are the same each time.
	explained := map[string]bool{}
	for _, check := range report.Checks {
		if check.Passed {
			cli.Linef(w, "ok    %s", check.Name)
			continue
		}
		cli.Linef(w, "FAIL  %s\n      %s", check.Name, check.Problem)
		if explained[check.Problem] {
			continue
		}
		explained[check.Problem] = true
		if check.Advice != "" {
			cli.Linef(w, "      To mend: %s", check.Advice)
		}
		writeLog(w, check.Log)
	}
	if len(report.Log) > 0 {
		cli.Linef(w, "\nIts last lines:")
		writeLog(w, report.Log)
	}
}

func writeLog(w io.Writer, lines []string) {
	for _, line := range lines {
		cli.Linef(w, "      | %s", line)
	}
}

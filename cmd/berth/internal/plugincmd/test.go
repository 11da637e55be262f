package plugincmd

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/plugin/conformance"
)

func testCommand() *cobra.Command {
	return asTrial(&cobra.Command{
		Use:   "test FILE",
		Short: "Check that a module or executable keeps the rules of its role",
		Long: `Ask a strategy ordinary, odd and large questions, and check that its answers are valid, that they
depend on nothing but the request, and that it keeps within a server's limits. No server is needed.

A module runs in the sandbox. An executable runs with your own rights, so test only one that you trust.`,
		Example: `  berth plugin test mine.wasm
  berth plugin test mine.wasm --config settings.yaml -o json`,
	}, test)
}

func test(t *trial) error {
	report, err := conformance.Test(t.cmd.Context(), t.subject)
	if err != nil {
		return err
	}
	if err := t.format.Print(t.cmd, report, func(w io.Writer) error { writeReport(w, t.subject.File, report); return nil }); err != nil {
		return err
	}
	if failed := report.Failed(); failed > 0 {
		return fmt.Errorf("%s failed %d of %s", t.subject.File, failed, cli.Count(len(report.Checks), "check"))
	}
	cli.Notef(t.cmd, "\nAll %d checks passed.", len(report.Checks))
	t.suggestUse(report.About)
	return nil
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

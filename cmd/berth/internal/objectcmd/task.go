package objectcmd

import (
	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
)

func taskCommand() *cobra.Command {
	var end api.TaskEnd
	cmd := &cobra.Command{
		Use:   "end JOB/INDEX --attempt N --exit-code N",
		Short: "Report that a task has exited",
		Long: `Report that a task has exited, which frees its room. Exit code 0 is done, and any
other is failed. The attempt, from berth get tasks, keeps a late report from ending
a later run. Repeating a report does nothing.`,
		Example: `  berth task end train/0 --attempt 1 --exit-code 0
  berth task end train/3 --attempt 2 --exit-code 137 --reason "out of memory"`,
		Args:              cli.Args("JOB/INDEX"),
		ValidArgsFunction: cli.CompleteArgs(completeTask),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if end.Job, end.Index, err = api.ParseTaskName(args[0]); err != nil {
				return cli.Usagef("%w", err)
			}
			service, err := cli.Client(cmd)
			if err != nil {
				return err
			}
			if err := service.EndTask(cmd.Context(), end); err != nil {
				return err
			}
			cli.Notef(cmd, "Recorded the end of %s, attempt %d.", args[0], end.Attempt)
			return nil
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&end.Attempt, "attempt", 0, "the attempt that ended, from 1")
	flags.IntVar(&end.ExitCode, "exit-code", 0, "its exit code")
	flags.StringVar(&end.Reason, "reason", "", "a few words on why it ended")
	flags.Uint64Var(&end.Allocation, "allocation", 0, "the task's allocation, to tell it from one of an earlier job of the same name")
	cli.Require(cmd, "attempt", "exit-code")

	group := &cobra.Command{Use: "task", Short: "Report on tasks that you run yourself"}
	group.AddCommand(cmd)
	return group
}

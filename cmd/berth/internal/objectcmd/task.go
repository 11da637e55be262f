package objectcmd

import (
	"github.com/spf13/cobra"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
)

func taskCommand() *cobra.Command {
	group := &cobra.Command{Use: "task", Short: "Report on tasks that you run yourself"}
	group.AddCommand(endTaskCommand(), checkpointCommand(), usageCommand())
	return group
}

func endTaskCommand() *cobra.Command {
	var end api.TaskEnd
	var own bool
	cmd := &cobra.Command{
		Use:   "end JOB/INDEX --attempt N --exit-code N",
		Short: "Report that a task has exited",
		Long: `Report that a task has exited, which frees its room. Exit code 0 is done, and any
other is failed. The attempt, from berth get tasks, keeps a late report from ending
a later run. Repeating a report does nothing. The end of a task that was warned
counts as stopped whatever its code, unless you add --own.`,
		Example: `  berth task end train/0 --attempt 1 --exit-code 0
  berth task end train/3 --attempt 2 --exit-code 137 --reason "out of memory"`,
		Args:              cli.Args("JOB/INDEX"),
		ValidArgsFunction: cli.CompleteArgs(cli.CompleteTask),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if end.Job, end.Index, err = api.ParseTaskName(args[0]); err != nil {
				return cli.Usagef("%w", err)
			}
			if own {
				end.Cause = api.EndOwn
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
	flags.BoolVar(&own, "own", false, "it finished by itself, although it had been told to stop")
	cli.Require(cmd, "attempt", "exit-code")
	return cmd
}

func checkpointCommand() *cobra.Command {
	var checkpoint api.TaskCheckpoint
	cmd := &cobra.Command{
		Use:   "checkpoint JOB/INDEX --attempt N",
		Short: "Report that a task has saved its work",
		Long: `Report that a task has just saved its work, which kill orders such as least-lost-work
take into account. Under berth agent, a task touches $BERTH_CHECKPOINT_FILE instead.`,
		Example:           "  berth task checkpoint train/0 --attempt 1",
		Args:              cli.Args("JOB/INDEX"),
		ValidArgsFunction: cli.CompleteArgs(cli.CompleteTask),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if checkpoint.Job, checkpoint.Index, err = api.ParseTaskName(args[0]); err != nil {
				return cli.Usagef("%w", err)
			}
			service, err := cli.Client(cmd)
			if err != nil {
				return err
			}
			if err := service.Checkpoint(cmd.Context(), checkpoint); err != nil {
				return err
			}
			cli.Notef(cmd, "Recorded a checkpoint of %s, attempt %d.", args[0], checkpoint.Attempt)
			return nil
		},
	}
	cmd.Flags().IntVar(&checkpoint.Attempt, "attempt", 0, "the attempt that saved it, from 1")
	cli.Require(cmd, "attempt")
	return cmd
}

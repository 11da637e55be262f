package agentcmd

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
)

const (
	retryPause = 250 * time.Millisecond
	// resumePatience is how long a followed log waits for its server or agent to come back.
	resumePatience = 5 * time.Minute
)

func logsCommand() *cobra.Command {
	var q api.LogQuery
	var tail int
	cmd := &cobra.Command{
		Use:   "logs JOB/INDEX",
		Short: "Print what a task has written",
		Long: `Print the standard output and error of a task that an agent runs or ran. Only the
job's owner and admins may. On a terminal, control characters are masked; a pipe
or a file gets the bytes as they were written.`,
		Example: `  berth logs train/0
  berth logs train/0 --follow --tail 20
  berth logs train/0 --attempt 1`,
		Args:              cli.Args("JOB/INDEX"),
		ValidArgsFunction: cli.CompleteArgs(cli.CompleteTask),
	}
	cmd.Flags().BoolVarP(&q.Wait, "follow", "f", false, "wait for the task to start, and print until the attempt ends")
	cmd.Flags().IntVar(&tail, "tail", 0, "start this many `lines` before the end")
	cmd.Flags().IntVar(&q.Attempt, "attempt", 0, "the attempt to print, from 1 (default: the latest)")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if q.Job, q.Index, err = api.ParseTaskName(args[0]); err != nil {
			return cli.Usagef("%w", err)
		}
		if tail < 0 || cmd.Flags().Changed("attempt") && q.Attempt < 1 {
			return cli.Usagef("--tail counts from 0, and --attempt from 1")
		} else if cmd.Flags().Changed("tail") {
			q.Tail = &tail
		}
		service, err := cli.Client(cmd)
		if err != nil {
			return err
		}
		if err = printLog(cmd, service, q); q.Wait {
			return cli.UntilInterrupted(cmd, err)
		}
		return err
	}
	return cmd
}

func printLog(cmd *cobra.Command, service api.Service, q api.LogQuery) error {
	file, _ := cmd.OutOrStdout().(*os.File)
	terminal := file != nil && term.IsTerminal(int(file.Fd()))
	// Without --follow the end is fixed by the first chunk, since a task may write faster than it is read.
	end := int64(-1)
	for {
		chunk, err := nextChunk(cmd.Context(), service, q, end >= 0)
		if err != nil {
			return err
		}
		if chunk.Skipped > 0 {
			cli.Notef(cmd, "berth: %s of output are no longer kept", cli.Count(uint64(chunk.Skipped), "byte"))
		}
		if terminal {
			chunk.Data = bytes.Map(maskControl, chunk.Data)
		}
		if _, err := cmd.OutOrStdout().Write(chunk.Data); err != nil {
			return err
		}
		if end < 0 || q.Wait {
			end = chunk.Size
		}
		if chunk.Next >= end && (chunk.Ended || !q.Wait) {
			return nil
		}
		q.Attempt, q.Offset, q.Tail = chunk.Attempt, chunk.Next, nil
	}
}

// nextChunk, when following, waits for a task to start and, once it has begun to print, for a lost connection.
func nextChunk(ctx context.Context, service api.Service, q api.LogQuery, begun bool) (api.LogChunk, error) {
	for giveUp := time.Now().Add(resumePatience); ; {
		chunk, err := service.Log(ctx, q)
		away := begun && errors.Is(err, api.ErrUnavailable) && time.Now().Before(giveUp)
		if !q.Wait || !away && !errors.Is(err, api.ErrConflict) {
			return chunk, err
		}
		select {
		case <-ctx.Done():
			return chunk, ctx.Err()
		case <-time.After(retryPause):
		}
	}
}

func maskControl(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' {
		return unicode.ReplacementChar
	}
	return r
}

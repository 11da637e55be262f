package provider

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/procgroup"
	"github.com/berth-scheduler/berth/host/internal/provision"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

const (
	// maxOutput has room for a list of the most hosts that a pool may have.
	maxOutput = 32 << 20
	// leastCheckAfter keeps a command from having itself run without a pause.
	leastCheckAfter = api.Duration(500 * time.Millisecond)
	// lingerTime is how long a command's children may keep its output open after it has exited.
	lingerTime = 500 * time.Millisecond
)

// Command is the operator's executable with its first arguments. It is run for each request, with the op as its last.
type Command []string

// Do implements Provider.
func (c Command) Do(ctx context.Context, req Request) Reply {
	stdout, stderr, err := c.run(ctx, req)
	if _, unstarted := errors.AsType[*startError](err); unstarted {
		return failure(provision.Transient, "%v", err)
	}
	reply, flaw := parseReply(req.redact(stdout))
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case flaw == nil && (err == nil || exited && reply.Error != nil):
		return reply
	case err == nil:
		return failure(provision.Unknown, "the answer makes no sense: %v", flaw)
	}
	return failure(provision.Unknown, "%v%s", err, lastWords(req.redact(stderr)))
}

type startError struct{ error }

// run kills the command with its children if it outstays the context or the server, so that it cannot act behind a later request.
func (c Command) run(ctx context.Context, req Request) (stdout, stderr string, err error) {
	input, err := json.Marshal(req)
	if err != nil {
		return "", "", &startError{err}
	}
	group, err := procgroup.New("")
	if err != nil {
		return "", "", &startError{err}
	}
	defer group.Disband()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out, errOut := &capped{overflow: stop}, &capped{overflow: stop}
	cmd := exec.CommandContext(ctx, c[0], append(slices.Clone(c[1:]), string(req.Op))...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = bytes.NewReader(append(input, '\n')), out, errOut, lingerTime
	cmd.Cancel = func() error { group.Kill(); return nil }
	if err := group.Start(cmd); err != nil {
		return "", "", &startError{err}
	}
	if err = cmd.Wait(); ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if errors.Is(err, exec.ErrWaitDelay) {
		err = nil
	}
	if err != nil {
		group.Kill()
	}
	return out.text.String(), errOut.text.String(), err
}

// capped keeps output up to maxOutput.
type capped struct {
	text     bytes.Buffer
	overflow context.CancelCauseFunc
}

func (c *capped) Write(p []byte) (int, error) {
	if c.text.Len()+len(p) > maxOutput {
		c.overflow(fmt.Errorf("it printed more than %d MiB", maxOutput>>20))
		return len(p), nil
	}
	return c.text.Write(p)
}

func parseReply(text string) (reply Reply, err error) {
	if text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")); text == "" {
		return reply, errors.New("it printed nothing")
	}
	node, err := tree.ParseJSON([]byte(text))
	if err != nil {
		return reply, fmt.Errorf("%w, in %s", err, tree.Quote(text))
	}
	if problems := tree.Bind(&node, &reply); len(problems) > 0 {
		return Reply{}, problems[0]
	}
	if reply.CheckAfter > 0 {
		reply.CheckAfter = max(reply.CheckAfter, leastCheckAfter)
	}
	return reply, nil
}

// lastWords is the end of a command's complaints, where the cause usually is.
func lastWords(stderr string) string {
	if stderr = strings.TrimSpace(stderr); stderr == "" {
		return ""
	}
	return ": " + stderr[max(0, len(stderr)-maxMessage/2):]
}

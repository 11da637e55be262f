package loop

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/host/api"
)

// Receipt stands for all that a command did or saw. A nil Receipt has nothing to wait for.
type Receipt struct {
	done chan struct{}
	err  error
}

func newReceipt() *Receipt { return &Receipt{done: make(chan struct{})} }

func (r *Receipt) resolve(err error) {
	r.err = err
	close(r.done)
}

// Wait returns once that is durable. Any error is an api.ErrOutcomeUnknown.
func (r *Receipt) Wait(ctx context.Context) error {
	if r == nil {
		return nil
	}
	select {
	case <-r.done:
		return OutcomeUnknown(r.err)
	case <-ctx.Done():
		return OutcomeUnknown(ctx.Err())
	}
}

// OutcomeUnknown wraps what interrupted a write that may have been stored. It keeps nil.
func OutcomeUnknown(cause error) error {
	if cause == nil {
		return nil
	}
	return unknownOutcome{cause, &api.Error{
		Code:    api.ErrOutcomeUnknown,
		Message: fmt.Sprintf("the request may or may not have been stored, and is safe to repeat: %v", cause),
	}}
}

type unknownOutcome struct {
	cause error
	told  *api.Error
}

func (u unknownOutcome) Error() string { return u.told.Message }

func (u unknownOutcome) Unwrap() error { return u.told }

// Is shows a cause that is the caller's own context, and hides any other, whose
// code might claim that nothing changed.
func (u unknownOutcome) Is(target error) bool {
	return (target == context.Canceled || target == context.DeadlineExceeded) && errors.Is(u.cause, target)
}

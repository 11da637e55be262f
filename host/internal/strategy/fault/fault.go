// Package fault names the ways in which a strategy fails, whatever runs it.
package fault

import (
	"errors"
	"fmt"
	"time"
)

// Kind is a way of failing. Test for one with errors.Is.
type Kind string

// The kinds of fault.
const (
	Timeout       Kind = "timeout"
	OutOfMemory   Kind = "out of memory"
	StackOverflow Kind = "stack overflow"
	Panic         Kind = "panic"
	Exit          Kind = "exit"
	Trap          Kind = "trap"
	InvalidAnswer Kind = "invalid answer"
	// Refusal is an error that the strategy itself returned.
	Refusal Kind = "error"
)

func (k Kind) Error() string { return string(k) }

// Errorf returns a fault of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Fault{k, fmt.Sprintf(format, args...)}
}

// Fault is one failure of a strategy.
type Fault struct {
	Kind   Kind
	Detail string
}

func (f *Fault) Error() string { return string(f.Kind) + ": " + f.Detail }

// Unwrap returns the kind.
func (f *Fault) Unwrap() error { return f.Kind }

// TimedOut is the fault of missing a deadline.
func TimedOut(deadline time.Duration) error {
	if deadline > 10*time.Millisecond {
		deadline = deadline.Round(time.Millisecond)
	}
	return Timeout.Errorf("no answer within %v", deadline)
}

// WithMemory adds to a timeout that much memory was in use, since a hog often runs out of time first.
func WithMemory(timeout error, used, limit int64) error {
	if fault, ok := errors.AsType[*Fault](timeout); ok && used > limit/8 {
		return fault.Kind.Errorf("%s, with %d MiB of memory in use", fault.Detail, used>>20)
	}
	return timeout
}

package api

import "fmt"

// Code is the kind of an error. Test for one with errors.Is.
type Code string

// The kinds of error.
const (
	ErrInvalid         Code = "invalid"
	ErrUnauthenticated Code = "unauthenticated"
	ErrForbidden       Code = "forbidden"
	// ErrDenied is a refusal by a policy.
	ErrDenied   Code = "denied"
	ErrNotFound Code = "not-found"
	// ErrConflict is a request that the present state does not allow.
	ErrConflict Code = "conflict"
	// ErrGone asks for events that are no longer kept: list again.
	ErrGone     Code = "gone"
	ErrTooLarge Code = "too-large"
	// ErrOverloaded and ErrUnavailable changed nothing: try again later.
	ErrOverloaded  Code = "overloaded"
	ErrUnavailable Code = "unavailable"
	// ErrOutcomeUnknown may or may not have been stored. Every write is safe to repeat.
	ErrOutcomeUnknown Code = "outcome-unknown"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an error of this kind.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// Error is a refusal or failure, with a message for people.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.Code }

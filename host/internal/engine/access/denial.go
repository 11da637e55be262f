package access

import (
	"strings"

	"github.com/berth-scheduler/berth/host/api"
)

// Denial is a refusal by a policy, with the message of each rule. It is an api.ErrDenied.
type Denial []string

func (d Denial) Error() string { return "denied by policy: " + strings.Join(d, "; ") }

// Unwrap gives the refusal as an *api.Error.
func (d Denial) Unwrap() error { return &api.Error{Code: api.ErrDenied, Message: d.Error()} }

// Enforce returns a verdict's Denial, or nil if it allows.
func Enforce(verdict api.Verdict) error {
	if verdict.Denied() {
		return Denial(verdict.Deny)
	}
	return nil
}

package agent

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

const (
	// answerTime is how long the server may take, beyond any wait that it was offered.
	answerTime = 15 * time.Second
	firstRetry = 50 * time.Millisecond
	maxRetry   = 2 * time.Second
)

// enrol registers the host with the stored credential, or else joins.
func (a *agent) enrol(ctx context.Context, machine api.Machine) error {
	registration := api.Registration{Instance: a.state.instance, Machine: machine, Before: a.state.Registered}
	var refusal error
	if a.state.Credential != "" {
		refusal = a.register(ctx, registration)
		// A credential cannot change its host's pool, which a joining token may.
		switch {
		case errors.Is(refusal, api.ErrGone):
			if err := a.leave(ctx); err != nil {
				return err
			}
		case refusal != nil && !errors.Is(refusal, api.ErrUnauthenticated) && !errors.Is(refusal, api.ErrForbidden):
			return refusal
		}
	}
	if a.state.Credential == "" || refusal != nil {
		if err := a.join(ctx, registration); err != nil && refusal != nil {
			return fmt.Errorf("the host's credential was refused (%v), and so was joining again: %w", refusal, err) //nolint:errorlint // the later refusal is the cause
		} else if err != nil {
			return fmt.Errorf("cannot join as host %s: %w", a.opts.Name, err)
		}
	}
	a.log.Info("registered", "host", a.opts.Name, "state", a.state.Folder)
	a.state.Registered = machine
	return a.state.save()
}

func (a *agent) register(ctx context.Context, registration api.Registration) (err error) {
	if a.server, err = a.opts.Connect(a.state.Credential); err != nil {
		return err
	}
	return a.persist(ctx, func(ctx context.Context) error { return a.server.Register(ctx, registration) })
}

func (a *agent) join(ctx context.Context, registration api.Registration) error {
	secret, err := a.opts.JoinToken()
	if err != nil {
		return err
	}
	door, err := a.opts.Connect(secret)
	if err != nil {
		return err
	}
	var token api.Token
	err = a.persist(ctx, func(ctx context.Context) (err error) {
		token, err = door.Join(ctx, api.Join{Host: a.opts.Name, Key: a.state.Key, Registration: registration})
		return err
	})
	if err != nil {
		return err
	}
	// What ran here has been queued again, or was another cluster's, whose numbers would be mistaken for this one's.
	if err := a.tasks.forgetAll(ctx); err != nil {
		return err
	}
	a.state.Credential = token.Secret
	a.server, err = a.opts.Connect(token.Secret)
	return err
}

// persist repeats a call until the server gives an answer.
func (a *agent) persist(ctx context.Context, call func(context.Context) error) error {
	var away outage
	for {
		attempt, cancel := context.WithTimeout(ctx, answerTime)
		err := call(attempt)
		if cancel(); err == nil || refused(err) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(a.retryAfter(&away, err)):
		}
	}
}

// refused reports whether the server has said no, so that asking again is of no use.
func refused(err error) bool {
	code, _ := errors.AsType[api.Code](err)
	return slices.Contains([]api.Code{
		api.ErrInvalid, api.ErrUnauthenticated, api.ErrForbidden, api.ErrDenied, api.ErrNotFound, api.ErrConflict, api.ErrGone, api.ErrTooLarge,
	}, code)
}

// outage is a run of failed calls.
type outage struct {
	pause     time.Duration
	complaint string
}

// retryAfter logs each new cause once. Its pauses are uneven, so that agents do not return together.
func (a *agent) retryAfter(o *outage, err error) time.Duration {
	if complaint := err.Error(); complaint != o.complaint && !errors.Is(err, context.Canceled) {
		o.complaint = complaint
		a.log.Warn("no orders from the server; tasks keep running, and the agent keeps trying", "error", err)
	}
	o.pause = min(max(2*o.pause, firstRetry), maxRetry)
	return o.pause/2 + rand.N(o.pause/2)
}

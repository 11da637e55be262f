package dashboard

import (
	"context"
	"errors"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate"
)

const (
	decisionsPerPage = 100
	denials          = "denials"
)

type policiesPage struct {
	api.PolicyStatus
	Gate, Show choice
	// Decisions are the newest first. Forbidden is set if the user may not see them.
	Decisions []api.PolicyDecision
	Forbidden bool
}

func gatherPolicies(ctx context.Context, r request) (*policiesPage, error) {
	status, err := r.Policies(ctx)
	if err != nil {
		return nil, err
	}
	p := &policiesPage{
		PolicyStatus: status,
		Gate:         r.choose(choice{Label: "Gate", Name: "gate", Blank: "all", Options: texts(gate.Gates())}, ""),
		Show:         r.choose(choice{Label: "Show", Name: "show", Blank: "all verdicts", Options: []string{denials}}, ""),
	}
	p.Decisions, err = r.PolicyLog(ctx, api.PolicyLogQuery{Gate: api.Gate(p.Gate.Value), Denied: p.Show.Value == denials, Limit: decisionsPerPage})
	if p.Forbidden = errors.Is(err, api.ErrForbidden); p.Forbidden {
		return p, nil
	}
	slices.Reverse(p.Decisions)
	return p, err
}

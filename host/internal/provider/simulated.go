package provider

import (
	"context"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/provision"
)

// Simulated makes hosts that are ready, at the size expected, a delay after their order. It is for one goroutine.
type Simulated struct {
	now       func() api.Time
	bootDelay api.Duration
	// readyAt is by key.
	readyAt map[string]api.Time
}

// NewSimulated returns a provider on a virtual clock.
func NewSimulated(now func() api.Time, bootDelay api.Duration) *Simulated {
	return &Simulated{now: now, bootDelay: bootDelay, readyAt: map[string]api.Time{}}
}

// Do implements Provider, but for list: a simulation loses no host.
func (s *Simulated) Do(_ context.Context, req Request) Reply {
	if req.Op == provision.OpRelease {
		delete(s.readyAt, req.Key)
	} else if _, made := s.readyAt[req.Key]; !made && req.Op == provision.OpCreate {
		s.readyAt[req.Key] = s.now().Add(s.bootDelay)
	}
	switch ready, made := s.readyAt[req.Key]; {
	case !made:
		return Reply{State: provision.Absent}
	case ready > s.now():
		return Reply{State: provision.Running, CheckAfter: api.Duration(ready - s.now())}
	}
	return Reply{State: provision.Ready}
}

package placement

import (
	"unique"

	"github.com/berth-scheduler/berth/host/api"
)

const (
	// maxVerdicts bounds the cache, which is emptied when full.
	maxVerdicts = 1 << 18
	// maxTimeouts is how often a policy may run out of time for one kind of job
	// before its other hosts are denied unasked.
	maxTimeouts = 3
)

// verdicts caches the placement policy's answers.
type verdicts struct {
	gate Gate
	// denials holds nil for a pair that is allowed.
	denials  map[pair][]string
	timeouts map[unique.Handle[string]]timeouts
}

type pair struct{ job, host unique.Handle[string] }

type timeouts struct {
	count  int
	denial []string
}

func (v *verdicts) jobKey(job *api.Job) string {
	if v.gate == nil {
		return ""
	}
	return v.gate.JobKey(job)
}

func (v *verdicts) hostKey(host *api.Host) (key unique.Handle[string]) {
	if v.gate == nil {
		return key
	}
	return unique.Make(v.gate.HostKey(host))
}

// knownToDeny never asks the policy.
func (v *verdicts) knownToDeny(shape *Shape, host *Host) bool {
	return v.gate != nil && v.denials[pair{shape.policyKey, host.policyKey}] != nil
}

func (v *verdicts) denial(shape *Shape, host *Host) []string {
	if v.gate == nil {
		return nil
	}
	key := pair{shape.policyKey, host.policyKey}
	if denial, known := v.denials[key]; known {
		return denial
	}
	slow := v.timeouts[key.job]
	if slow.count >= maxTimeouts {
		return slow.denial
	}
	verdict := v.gate.Check(shape.example, host.Spec)
	if !verdict.Denied() {
		verdict.Deny = nil
	}
	if verdict.TimedOut {
		if v.timeouts == nil {
			v.timeouts = map[unique.Handle[string]]timeouts{}
		}
		v.timeouts[key.job] = timeouts{slow.count + 1, verdict.Deny}
	}
	if v.denials == nil || len(v.denials) >= maxVerdicts {
		v.denials = map[pair][]string{}
	}
	v.denials[key] = verdict.Deny
	return verdict.Deny
}

// Denial returns the policy's messages if it rules a host out for a shape.
func (f *Fleet) Denial(shape *Shape, host *Host) []string {
	f.refresh()
	return f.verdicts.denial(shape, host)
}

// Eligible reports whether a host passes the rules that do not depend on its tasks.
func (f *Fleet) Eligible(shape *Shape, host *Host) bool {
	return shape.Selects(host) && f.Denial(shape, host) == nil
}

// Doubtful reports whether some denial was only a timeout. SetGate asks again.
func (f *Fleet) Doubtful() bool { return len(f.verdicts.timeouts) > 0 }

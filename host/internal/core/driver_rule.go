package core

import (
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
)

// Rule is what a driver knows about one job and the core does not. It holds in
// placement, in gang trials and in preemption. Its methods must not call the core.
type Rule interface {
	// Key is equal for jobs that meet the same obstacles.
	Key() string
	// Obstacle says what keeps the next waiting task off a host, if anything
	// does, and whether it would stay even if all tasks left.
	Obstacle(host string) (cause string, lasting bool)
	// Version names the changes that wake the job, at the next Rouse: it differs after each
	// that may have lifted an obstacle. Room that is freed on a host wakes the job anyway.
	Version() uint64

	// Try counts the next waiting task on a host, on trial. Untry takes back every trial.
	Try(host string)
	Untry()
	// Suppose counts a placed task as gone, on trial, or as there again.
	Suppose(index int, gone bool)
	// Guard says why a task may not be displaced besides those that are supposed gone, if it may not.
	Guard(index int) string

	// Changed is told of each new state of a task.
	Changed(task *api.Task)
}

func (j *job) ruleKey() string {
	if j.rule == nil {
		return ""
	}
	return j.rule.Key()
}

func (j *job) ruleObstacle(h *host) (cause string, lasting bool) {
	if j.rule == nil {
		return "", false
	}
	return j.rule.Obstacle(h.Spec.Name)
}

func (j *job) ruleAllows(h *host) bool {
	cause, _ := j.ruleObstacle(h)
	return cause == ""
}

func (j *job) ruleExcludes(h *host) bool {
	_, lasting := j.ruleObstacle(h)
	return lasting
}

// tryOn counts a gang's pick with its rule. That may open hosts which the search has turned down.
func (j *job) tryOn(pick *placement.Pick, search *finder) {
	if j.rule != nil {
		j.rule.Try(pick.Host.Spec.Name)
		j.tried++
		search.Close()
	}
}

func (j *job) untry() {
	if j.tried > 0 {
		j.rule.Untry()
		j.tried = 0
	}
}

// placeOnClaims places a gang where room was made for it. Under a rule, the scorer's choices may lead nowhere although those do.
func (c *Core) placeOnClaims(j *job, search *finder, rule *taskRule) (placed bool) {
	if j.rule == nil || len(j.claims) != j.waiting() {
		return false
	}
	rule.only = func(h *host) bool { return h == j.claims[j.tried].host }
	search.Close()
	return c.placeGang(j, search)
}

// noteRule remembers the state of its rule in which a line is tried.
func (l *line) noteRule() {
	if rule := l.head.rule; rule != nil {
		l.ruleVersion = rule.Version()
	}
}

// Rouse has the jobs tried again whose rules have changed since their last try.
func (c *Core) Rouse() {
	for _, p := range c.pools {
		var stirred []*line
		p.queue.parked.Scan(func(l *line) bool {
			if rule := l.head.rule; rule != nil && rule.Version() != l.ruleVersion {
				stirred = append(stirred, l)
			}
			return true
		})
		for _, l := range stirred {
			p.queue.wake(l)
			l.hopelessIn = 0
			for _, cl := range l.head.claims {
				c.unsettle(cl.host)
			}
		}
	}
	c.review()
}

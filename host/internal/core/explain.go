package core

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
)

// wholeJob is the index that names no single task.
const wholeJob = -1

// The bounds of an explanation.
const (
	maxExplainedTasks = 10
	maxCauses         = 12
)

// Explain says why one task is where it is, or the job's tasks if the index is -1.
func (c *Core) Explain(jobName string, index int) (*api.Explanation, error) {
	if index == wholeJob {
		return c.explainJob(jobName)
	}
	j, err := c.jobWithTask(jobName, index)
	if err != nil {
		return nil, err
	}
	t := j.task(index)
	if t == nil {
		t = &task{Task: &neverPlaced, job: j, index: index}
	}
	explanation := &api.Explanation{Job: jobName, Tasks: []api.TaskExplanation{t.explain()}}
	switch {
	case t.State == api.TaskPending && t.Due != 0:
		explanation.Waiting = &api.Waiting{Tasks: 1, Since: t.Ended, Causes: []api.Cause{},
			Reason: fmt.Sprintf("it is backing off, and restarts in %s", api.Duration(t.Due-c.meta.Now))}
	case t.State == api.TaskPending:
		explanation.Waiting = c.whyWaiting(j)
	}
	return explanation, nil
}

func (c *Core) explainJob(name string) (*api.Explanation, error) {
	j := c.jobs[name]
	if j == nil {
		return nil, notFound(api.Ref{Kind: api.KindJob, Name: name})
	}
	explanation := &api.Explanation{Job: name, Tasks: []api.TaskExplanation{}}
	for t := range j.started() {
		if explanation.Tasks = append(explanation.Tasks, t.explain()); len(explanation.Tasks) == maxExplainedTasks {
			break
		}
	}
	if j.Status.Pending > 0 {
		explanation.Waiting = c.whyWaiting(j)
	}
	return explanation, nil
}

func (t *task) explain() api.TaskExplanation {
	shown := t.Task.Task
	shown.Job, shown.Index, shown.Devices = t.job.Spec.Name, t.index, slices.Clone(shown.Devices)
	if shown.ExitCode != nil {
		shown.ExitCode = new(*shown.ExitCode)
	}
	by := t.Choice.Decider
	if by == nil || t.State == api.TaskPending {
		return api.TaskExplanation{Task: shown}
	}
	runnersUp := slices.DeleteFunc(slices.Clone(t.Choice.RunnersUp[:]), func(h api.HostScore) bool { return h.Host == "" })
	return api.TaskExplanation{Task: shown, Choice: &api.Choice{
		Scorer: by.Name, Digest: by.Digest, Fallback: by.Fallback, Score: t.Choice.Score, RunnersUp: runnersUp,
	}}
}

// whyWaiting looks at the hosts as they are now: a wait, unlike a decision, is about the present.
func (c *Core) whyWaiting(j *job) *api.Waiting {
	waiting := &api.Waiting{Tasks: j.Status.Pending, Since: j.WaitingSince, Causes: []api.Cause{}}
	if j.line == nil {
		waiting.Reason = j.whyUnqueued()
		return waiting
	}
	if j.hold != nil {
		waiting.Held = j.hold.hostNames()
	}
	s := c.survey(j)
	waiting.Causes, waiting.NearestMiss, waiting.Reason = s.causes(), s.nearest, s.reason(j)
	if s.slots >= j.atOnce() {
		waiting.NearestMiss = nil
	}
	for _, cl := range j.claims {
		waiting.Claimed = append(waiting.Claimed, cl.host.Spec.Name)
	}
	slices.Sort(waiting.Claimed)
	if waiting.Claimed = slices.Compact(waiting.Claimed); len(j.claims) > 0 {
		waiting.Reason = fmt.Sprintf("room for %s is being made on %s", counted(len(j.claims), "task"), someOf(waiting.Claimed))
	}
	if len(j.claims) < j.waiting() {
		waiting.Reason = strings.Join(slices.DeleteFunc([]string{waiting.Reason, j.line.stalled, j.whyUnreserved(), c.whyUnsupplied(j)}, isEmpty), "; ")
	}
	return waiting
}

func (j *job) whyUnqueued() string {
	switch {
	case j.Spec.Gang && j.Status.Stopping > 0:
		return "the rest of its gang is still stopping"
	case j.losingCoordinator():
		return "its coordinator has to leave, and would take it along"
	}
	return "it is backing off before a restart"
}

func isEmpty(text string) bool { return text == "" }

// survey is what stands between a job and each host of its pool.
type survey struct {
	counts map[string]int
	// slots is the room there is now, and ever the room that empty hosts would have.
	slots, ever int
	nearest     *api.NearMiss
	distance    float64
}

func (c *Core) survey(j *job) *survey {
	s := &survey{counts: map[string]int{}, distance: math.Inf(1)}
	for member := range j.pool.fleet.Hosts() {
		h := j.pool.host(member)
		if j.pool.fleet.Eligible(j.line.shape, member) && !j.ruleExcludes(h) {
			s.ever += min(h.SlotsWhenEmpty(j.size), cmp.Or(j.Spec.MaxPerHost, math.MaxInt))
		}
		cause, remoteness := c.obstacle(j, h)
		if cause == "" {
			s.slots += j.capPerHost(h, h.Slots(j.size))
			s.counts["has room"]++
			continue
		}
		s.counts[cause]++
		if distance := remoteness + h.Distance(j.size, 1); distance < s.distance {
			s.distance, s.nearest = distance, &api.NearMiss{Host: h.Spec.Name, Cause: cause, Short: h.Short(j.size)}
		}
	}
	return s
}

// A Distance is below the number of resources, so these put lasting obstacles behind all others.
const (
	passing  = 0
	tooSmall = placement.MaxResources
	ruledOut = 2 * placement.MaxResources
)

// obstacle is the first thing that keeps a job off a host, and how far from passing it is.
func (c *Core) obstacle(j *job, h *host) (cause string, remoteness float64) {
	if label := j.line.shape.Mismatch(h.Host); label != "" {
		return fmt.Sprintf("label %s is not %s", label, strings.Join(j.Spec.Selector[label], " or ")), ruledOut
	}
	if why := j.line.shape.Identity().Excludes(h.Spec); why != "" {
		return why, ruledOut
	}
	if denial := j.pool.fleet.Denial(j.line.shape, h.Host); denial != nil {
		return "denied by policy: " + strings.Join(denial, "; "), ruledOut
	}
	if s := j.spread; s != nil && !h.hasLabel(s.Label) {
		return "has no label " + s.Label + " to spread over", ruledOut
	}
	byRule, lasting := j.ruleObstacle(h)
	switch {
	case lasting:
		return byRule, ruledOut
	case h.Down:
		return "down", ruledOut
	case !h.up():
		return string(h.state()), ruledOut
	case h.Spec.Retiring:
		return "retiring", ruledOut
	case h.closed():
		return "cordoned", ruledOut
	case h.Full():
		return "no free slot", tooSmall
	case h.SlotsWhenEmpty(j.size) == 0:
		lacking := slices.DeleteFunc(sortedNames(j.Spec.Size), func(name string) bool { return h.Spec.Capacity[name] >= j.Spec.Size[name] })
		if len(lacking) == 0 && h.SlotsWhenEmpty(j.size.Plain()) > 0 {
			return "too small for its app's reserve or package, or it is above per_host by itself", tooSmall
		} else if len(lacking) == 0 {
			return "too few GPUs that are not cordoned", tooSmall
		}
		return "too small in " + strings.Join(lacking, ", "), tooSmall
	}
	switch window, held := h.heldAgainst(j, c.meta.Now); {
	case j.capPerHost(h, 1) == 0:
		return fmt.Sprintf("at max_per_host (%d)", j.Spec.MaxPerHost), tooSmall
	case byRule != "":
		return byRule, tooSmall
	case h.Overcommitted():
		return "over-committed", passing
	case !j.app.mayUse(h):
		return fmt.Sprintf("app %s is at max_hosts (%d)", j.Spec.App, j.app.Spec.MaxHosts), tooSmall
	case !j.admits(h) && !j.spread.allows(h):
		return fmt.Sprintf("its %s has too many of the job's tasks (max_skew %d)", j.spread.Label, j.spread.MaxSkew), tooSmall
	case !j.admits(h) && j.affordsPackageOn(h):
		return fmt.Sprintf("another copy of package %s would take room that is reserved for other apps", j.Spec.Package), tooSmall
	case !j.admits(h):
		return fmt.Sprintf("another copy of package %s would exceed the total of app %s", j.Spec.Package, j.Spec.App), tooSmall
	case !h.Fits(j.size) && h.Fits(j.size.Plain()):
		return fmt.Sprintf("app %s is at per_host there, or its reserve or package has no room", j.Spec.App), passing
	case !h.Fits(j.size):
		return "not enough free " + strings.Join(sortedNames(h.Short(j.size)), ", "), passing
	case h.claimedAgainst(j):
		return "being cleared for job " + h.claims[0].Job, passing
	case held && j.runTime() > window:
		return "held for job " + h.held.hold.job.Spec.Name, passing
	}
	return "", passing
}

// causes lists the commonest first.
func (s *survey) causes() []api.Cause {
	causes := make([]api.Cause, 0, len(s.counts))
	for cause, hosts := range s.counts {
		causes = append(causes, api.Cause{Cause: cause, Hosts: hosts})
	}
	slices.SortFunc(causes, func(a, b api.Cause) int { return cmp.Or(b.Hosts-a.Hosts, cmp.Compare(a.Cause, b.Cause)) })
	if len(causes) <= maxCauses {
		return causes
	}
	others := api.Cause{Cause: "other causes"}
	for _, cause := range causes[maxCauses-1:] {
		others.Hosts += cause.Hosts
	}
	return append(causes[:maxCauses-1], others)
}

func (s *survey) reason(j *job) string {
	p, owner := j.pool, j.Spec.Owner
	switch _, resource := p.allowance(j.Spec); {
	case p.limited(j) && j.overTotal(j.atOnce(), false) != "":
		resource = j.overTotal(j.atOnce(), false)
		return fmt.Sprintf("app %s would exceed its total of %s %s", j.Spec.App, api.FormatQuantity(resource, j.app.Spec.Resources[resource].Total), resource)
	case !p.limited(j) && !j.hasUnreserved():
		return "the free room of pool " + p.spec.Name + " is reserved for other apps"
	case p.limited(j) && p.limitOf(owner)[resource]/j.Spec.Size[resource] < api.Quantity(j.atOnce()):
		return fmt.Sprintf("it needs %s %s at once, more than the limit of %s that %s has in pool %s",
			api.FormatTotal(resource, api.Total{}.Add(j.Spec.Size[resource], j.atOnce())), resource,
			api.FormatQuantity(resource, p.limitOf(owner)[resource]), owner, p.spec.Name)
	case p.limited(j):
		return fmt.Sprintf("owner %s is at its limit in pool %s: %s of %s %s is placed", owner, p.spec.Name,
			api.FormatTotal(resource, p.placed[owner][resource]), api.FormatQuantity(resource, p.limitOf(owner)[resource]), resource)
	case p.fleet.Len() == 0:
		return fmt.Sprintf("pool %s has no hosts", p.spec.Name)
	case s.ever == 0:
		return "no host could take it, even if empty"
	case s.ever < j.atOnce():
		return fmt.Sprintf("the gang needs room for %d tasks at once, and empty hosts would have room for %d", j.atOnce(), s.ever)
	case s.slots >= j.atOnce() && !j.line.parked:
		return "it is queued, and has not been tried yet"
	case j.atOnce() > 1:
		return fmt.Sprintf("the gang needs room for %d tasks at once, and there is room for %d", j.atOnce(), min(s.slots, j.atOnce()-1))
	}
	return "no host can take it now"
}

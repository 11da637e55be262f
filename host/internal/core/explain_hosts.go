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

// maxCauses bounds an explanation.
const maxCauses = 12

// survey is what stands between a job and each host of its pool.
type survey struct {
	job    *job
	counts map[string]int
	// slots is the room there is now, and ever the room that empty hosts would have.
	slots, ever int
	nearest     *api.NearMiss
	distance    float64

	// resources are the job's, in order. mismatches and shortages keep the words that many hosts share.
	resources  []string
	mismatches map[string]string
	shortages  map[shortage]string
}

// shortage is a complaint about some of a job's resources, with a bit for each.
type shortage struct {
	complaint string
	resources uint64
}

func newSurvey(j *job) *survey {
	s := &survey{
		job: j, counts: map[string]int{}, distance: math.Inf(1),
		resources: sortedNames(j.Spec.Size), mismatches: map[string]string{}, shortages: map[shortage]string{},
	}
	for member := range j.pool.fleet.Hosts() {
		h := j.pool.host(member)
		if j.pool.fleet.Eligible(j.line.shape, member) && !j.ruleExcludes(h) {
			s.ever += min(h.SlotsWhenEmpty(j.size), cmp.Or(j.Spec.MaxPerHost, math.MaxInt))
		}
		cause, remoteness := s.obstacle(h)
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
func (s *survey) obstacle(h *host) (cause string, remoteness float64) {
	if cause = s.exclusion(h); cause != "" {
		return cause, ruledOut
	}
	byRule, lasting := s.job.ruleObstacle(h)
	if lasting {
		return byRule, ruledOut
	}
	if cause = h.whyClosed(); cause != "" {
		return cause, ruledOut
	}
	if cause = s.lackOfSize(h); cause != "" {
		return cause, tooSmall
	}
	return s.presentObstacle(h, byRule)
}

// exclusion is what keeps the job off a host in any state.
func (s *survey) exclusion(h *host) string {
	j := s.job
	if label := j.line.shape.Mismatch(h.Host); label != "" {
		if s.mismatches[label] == "" {
			s.mismatches[label] = fmt.Sprintf("label %s is not %s", label, strings.Join(j.Spec.Selector[label], " or "))
		}
		return s.mismatches[label]
	}
	if why := j.line.shape.Identity().Excludes(h.Spec); why != "" {
		return why
	}
	if denial := j.pool.fleet.Denial(j.line.shape, h.Host); denial != nil {
		return "denied by policy: " + strings.Join(denial, "; ")
	}
	if j.spread != nil && !h.hasLabel(j.spread.Label()) {
		return "has no label " + j.spread.Label() + " to spread over"
	}
	return ""
}

func (h *host) whyClosed() string {
	switch {
	case h.Down:
		return "down"
	case !h.up():
		return string(h.state())
	case h.Spec.Retiring:
		return "retiring"
	case h.closed():
		return "cordoned"
	}
	return ""
}

func (s *survey) lackOfSize(h *host) string {
	j := s.job
	if h.Full() {
		return "no free slot"
	} else if h.SlotsWhenEmpty(j.size) > 0 {
		return ""
	}
	if cause := s.complain("too small in ", func(name string) bool { return h.Spec.Capacity[name] < j.Spec.Size[name] }); cause != "" {
		return cause
	}
	if h.SlotsWhenEmpty(j.size.Plain()) > 0 {
		return "too small for its app's reserve or package, or it is above per_host by itself"
	}
	return "too few GPUs that are not cordoned"
}

// complain lists the job's resources that are lacking after a complaint, or is empty if none is.
func (s *survey) complain(complaint string, lacking func(name string) bool) string {
	key := shortage{complaint: complaint}
	for at, name := range s.resources {
		if lacking(name) {
			key.resources |= 1 << at
		}
	}
	if key.resources != 0 && s.shortages[key] == "" {
		names := slices.DeleteFunc(slices.Clone(s.resources), func(name string) bool { return !lacking(name) })
		s.shortages[key] = complaint + strings.Join(names, ", ")
	}
	return s.shortages[key]
}

// presentObstacle is what depends on the tasks that are placed now.
func (s *survey) presentObstacle(h *host, byRule string) (cause string, remoteness float64) {
	j := s.job
	switch window, held := h.heldAgainst(j, *j.pool.now); {
	case j.capPerHost(h, 1) == 0:
		return fmt.Sprintf("at max_per_host (%d)", j.Spec.MaxPerHost), tooSmall
	case byRule != "":
		return byRule, tooSmall
	case h.Overcommitted():
		return "over-committed", passing
	case !j.app.mayUse(h):
		return fmt.Sprintf("app %s is at max_hosts (%d)", j.Spec.App, j.app.Spec.MaxHosts), tooSmall
	case !j.admits(h) && !j.spread.allows(h):
		return fmt.Sprintf("its %s has too many of the job's tasks (max_skew %d)", j.spread.Label(), j.spread.spec.MaxSkew), tooSmall
	case !j.admits(h) && j.affordsPackageOn(h):
		return fmt.Sprintf("another copy of package %s would take room that is reserved for other apps", j.Spec.Package), tooSmall
	case !j.admits(h):
		return fmt.Sprintf("another copy of package %s would exceed the total of app %s", j.Spec.Package, j.Spec.App), tooSmall
	case !h.Fits(j.size) && h.Fits(j.size.Plain()):
		return fmt.Sprintf("app %s is at per_host there, or its reserve or package has no room", j.Spec.App), passing
	case !h.Fits(j.size):
		short := h.Short(j.size)
		return cmp.Or(s.complain("not enough free ", func(name string) bool { return short[name] > 0 }), "not enough free room"), passing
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

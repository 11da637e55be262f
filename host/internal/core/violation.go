package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// violation names a broken rule: a host's capacity, an app's per_host on a host, or with no host an app's max_hosts.
type violation struct {
	host     *host
	app      *app
	resource string
}

// settled is the host's room once all that is leaving has left.
func (h *host) settled() *placement.Room {
	if h.leaving+len(h.remnants) == 0 {
		return &h.Room
	}
	return h.future(noClaim)
}

func (h *host) violation(e placement.Excess) violation {
	if e.App == nil {
		return violation{host: h, resource: e.Resource}
	}
	return violation{h, h.pool.apps[e.App.Name], e.Resource}
}

func (h *host) violations() (found []violation) {
	for e := range h.settled().Excesses() {
		found = append(found, h.violation(e))
	}
	// The order of a host's apps does not survive a restart.
	slices.SortStableFunc(found, func(a, b violation) int { return cmp.Compare(a.appName(), b.appName()) })
	return found
}

func (v violation) appName() string {
	if v.app == nil {
		return ""
	}
	return v.app.Spec.Name
}

// excessIn is by how much a violation of a host stands in some state of it.
func (v violation) excessIn(room *placement.Room) api.Quantity {
	for e := range room.Excesses() {
		if v.host.violation(e) == v {
			return e.Amount - e.Limit
		}
	}
	return 0
}

func (a *app) surplusHosts() int {
	if a.Spec.MaxHosts == 0 {
		return 0
	}
	return max(0, a.charges.Occupied()-a.Spec.MaxHosts)
}

func (v violation) stands() bool {
	if v.host == nil {
		return v.app.surplusHosts() > 0
	}
	return !v.host.gone && v.excessIn(v.host.settled()) > 0
}

// report describes a violation that stands.
func (v violation) report() api.Violation {
	if v.host == nil {
		return v.app.reportScaleOut()
	}
	for e := range v.host.settled().Excesses() {
		if v.host.violation(e) == v {
			return v.host.report(e)
		}
	}
	return api.Violation{}
}

// shrunk reports whether a violation is of a host that a resize has left over-committed.
func (v violation) shrunk() bool { return v.host != nil && v.host.Shrunk }

func (h *host) report(e placement.Excess) api.Violation {
	amount, limit := api.FormatQuantity(e.Resource, e.Amount), api.FormatQuantity(e.Resource, e.Limit)
	v := api.Violation{Rule: api.RuleCapacity, Host: h.Spec.Name, Resource: e.Resource, Stuck: h.pool.repair.stuck[h.violation(e)].why}
	if v.Message = fmt.Sprintf("host %s is charged %s %s, and has %s", v.Host, amount, e.Resource, limit); e.App != nil {
		v.Rule, v.App = api.RulePerHost, e.App.Name
		v.Message = fmt.Sprintf("app %s has %s %s on host %s, and its per_host is %s", v.App, amount, e.Resource, v.Host, limit)
	}
	return v
}

func (a *app) reportScaleOut() api.Violation {
	return api.Violation{
		Rule: api.RuleScaleOut, App: a.Spec.Name, Stuck: a.pool.repair.stuck[violation{app: a}].why,
		Message: fmt.Sprintf("app %s is on %d hosts, and its max_hosts is %d", a.Spec.Name, a.charges.Occupied(), a.Spec.MaxHosts),
	}
}

// reports lists the app's own violations, and those of the capacity of its hosts.
func (a *app) reports() (list []api.Violation) {
	if a.surplusHosts() > 0 {
		list = append(list, a.reportScaleOut())
	}
	for _, member := range a.charges.Hosts() {
		h := a.pool.host(member)
		if _, suspect := a.pool.repair.hosts[h]; !suspect || h.Staying(a.charges) == 0 {
			continue
		}
		for e := range h.settled().Excesses() {
			if (e.App == nil || e.App == a.charges) && len(list) < api.MaxListedViolations {
				list = append(list, h.report(e))
			}
		}
	}
	return list
}

// blockers lists where a growing package has no room, counting tasks that are departing but no reserves.
func (a *app) blockers() (list []api.Violation) {
	growing := a.Spec.Growing()
	for _, member := range a.charges.Hosts() {
		if !member.Overcommitted() {
			continue
		}
		for e := range member.Bare().Excesses() {
			needs := func(pkg string) bool { return member.Runs(a.charges, pkg) && a.charges.Package(pkg)[e.Resource] > 0 }
			if e.App == nil && slices.ContainsFunc(growing, needs) && len(list) < api.MaxListedViolations {
				list = append(list, a.pool.host(member).report(e))
			}
		}
	}
	return list
}

func (a *app) status() api.AppStatus {
	status := api.AppStatus{
		Jobs: len(a.jobs), Hosts: a.charges.Occupied(), Moving: a.moving(), Upgrade: api.UpgradeNone,
		Load: api.Totals{}, Reserved: api.Totals{}, Used: api.Totals{},
	}
	for _, f := range a.account {
		if !f.load().IsZero() {
			status.Load[f.resource] = f.load().Total()
		}
		if !f.reserved.IsZero() {
			status.Reserved[f.resource], status.Used[f.resource] = f.reserved.Total(), f.reserved.Minus(f.unused).Total()
		}
	}
	if a.troubled {
		status.Violations = a.reports()
		a.troubled = len(status.Violations) > 0
	}
	if a.Checking {
		if status.Upgrade, status.Blockers = api.UpgradeSafe, a.blockers(); len(status.Blockers) > 0 {
			status.Upgrade = api.UpgradeWaiting
		}
	}
	return status
}

func (a *app) moving() (n int) {
	if len(a.core.remnants) > 0 {
		for j := range a.jobs {
			n += len(j.departing)
		}
	}
	return n
}

func (c *Core) flushApp(a *app) (string, *record.App) {
	stored := a.App
	stored.Status, stored.StatusOnly = a.status(), !a.unsaved
	if delete(a.pool.repair.watched, a.charges); !a.gone && (a.troubled || a.Checking) {
		a.pool.repair.watched[a.charges] = a
	}
	return a.Spec.Name, &stored
}

// hostAffectsApps has the status of a host's apps worked out again, if it depends on what else is there.
func (c *Core) hostAffectsApps(h *host) {
	for charges := range h.Apps() {
		if a := h.pool.repair.watched[charges]; a != nil {
			a.touch()
		}
	}
}

// ExplainApp returns an app as it is now, with where it runs.
func (c *Core) ExplainApp(name string) (*api.AppExplanation, error) {
	a := c.apps[name]
	if a == nil {
		return nil, notFound(api.Ref{Kind: api.KindApp, Name: name})
	}
	explanation := &api.AppExplanation{App: a.Spec.Clone(), Hosts: []api.AppHost{}, Domains: a.domainSizes()}
	explanation.App.Status = new(a.status())
	for _, member := range a.charges.Hosts() {
		load, charge := member.Tenancy(a.charges)
		explanation.Hosts = append(explanation.Hosts, api.AppHost{Host: member.Spec.Name, Tasks: member.Staying(a.charges), Load: load, Charge: charge})
	}
	return explanation, nil
}

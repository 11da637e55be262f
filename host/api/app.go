package api

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// KindApp is the kind of an App.
const KindApp Kind = "App"

// MaxPackages bounds the packages of an app.
const MaxPackages = 100

// AppService is the part of a Service that concerns apps.
type AppService interface {
	Apps(ctx context.Context, q Query) (Page[*App], error)
	ExplainApp(ctx context.Context, name string) (*AppExplanation, error)
	// Acknowledge ends the safety check of an app's upgrade, if it has one, whether or not that is safe.
	Acknowledge(ctx context.Context, name string) (Result, error)
}

// App is a named set of jobs with shared reserves and caps. A zero is not set.
type App struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	Pool string `json:"pool"`
	// Owner, if set, is the only owner whose jobs may join.
	Owner  string `json:"owner"`
	Labels Labels `json:"labels"`
	// MinHosts × a resource's Reserve is kept free in the pool. MaxHosts bounds the hosts that the app occupies.
	MinHosts  int                    `json:"min_hosts"`
	MaxHosts  int                    `json:"max_hosts"`
	Resources map[string]AppResource `json:"resources,omitempty"`
	// Packages are charged wherever a job runs them. While UpgradeTo is set, each is charged the larger of the two.
	Packages  map[string]Resources `json:"packages,omitempty"`
	UpgradeTo map[string]Resources `json:"upgrade_to,omitempty"`

	Status *AppStatus `json:"status,omitempty"`
}

// AppResource is what an app is promised, and allowed, of one resource.
type AppResource struct {
	// Reserve is the least that the app is charged on a host where it has a task.
	Reserve Quantity `json:"reserve,omitempty"`
	PerHost Quantity `json:"per_host,omitempty"`
	Total   Quantity `json:"total,omitempty"`
}

// UpgradeSafety is the state of an app's safety check.
type UpgradeSafety string

// The states of the check.
const (
	// UpgradeNone means that no package grows, or that the check has been acknowledged.
	UpgradeNone    UpgradeSafety = "none"
	UpgradeWaiting UpgradeSafety = "waiting"
	UpgradeSafe    UpgradeSafety = "safe"
)

// AppStatus is reported by Berth and ignored when applied.
type AppStatus struct {
	Jobs  int `json:"jobs"`
	Hosts int `json:"hosts"`
	// Moving counts the tasks whose old allocation has yet to end.
	Moving int `json:"moving"`
	// Load is its tasks and packages, Reserved is min_hosts × reserve, and Used the part of that which Load takes.
	Load     Totals `json:"load"`
	Reserved Totals `json:"reserved"`
	Used     Totals `json:"used"`
	// Violations and Blockers list at most MaxListedViolations each. Blockers are what an upgrade waits for.
	Violations []Violation   `json:"violations,omitempty"`
	Upgrade    UpgradeSafety `json:"upgrade"`
	Blockers   []Violation   `json:"blockers,omitempty"`
}

// MaxListedViolations bounds the lists in an AppStatus.
const MaxListedViolations = 100

// Rule is one that can be violated.
type Rule string

// The rules that repair restores.
const (
	RuleCapacity Rule = "capacity"
	RuleScaleOut Rule = "scale_out"
	RulePerHost  Rule = "per_host"
)

// Violation is a broken rule. The fields that the rule does not concern are empty.
type Violation struct {
	Rule     Rule   `json:"rule"`
	App      string `json:"app,omitempty"`
	Host     string `json:"host,omitempty"`
	Resource string `json:"resource,omitempty"`
	Message  string `json:"message"`
	// Stuck says why repair has not been able to mend it.
	Stuck string `json:"stuck,omitempty"`
}

// ID is scale_out/APP, per_host/APP/HOST/RESOURCE or capacity/HOST/RESOURCE.
func (v Violation) ID() string {
	return strings.Join(slices.DeleteFunc([]string{string(v.Rule), v.App, v.Host, v.Resource}, func(s string) bool { return s == "" }), "/")
}

// AppExplanation is an app with where it runs.
type AppExplanation struct {
	App *App `json:"app"`
	// Hosts are those where it has a task, by name.
	Hosts []AppHost `json:"hosts"`
	// Domains counts the jobs of each domain that holds any of the app's.
	Domains []int `json:"domains"`
}

// AppHost is an app on one host. Charge is its Load, or its reserve where that is more.
type AppHost struct {
	Host   string    `json:"host"`
	Tasks  int       `json:"tasks"`
	Load   Resources `json:"load"`
	Charge Resources `json:"charge"`
}

// EventViolation is a violation that repair cannot mend.
const EventViolation EventType = "violation"

// Membership is the part of a Job that ties it to an app.
type Membership struct {
	App string `json:"app,omitempty"`
	// Package is charged once on each host that runs it or, if ExclusivePackage is set, once for each task.
	Package          string `json:"package,omitempty"`
	ExclusivePackage bool   `json:"exclusive_package,omitempty"`
}

// Spread keeps the numbers of a job's tasks even over the values of a host label.
type Spread struct {
	Label string `json:"label"`
	// MaxSkew is how many more tasks one value may be given than the value with the fewest.
	MaxSkew int `json:"max_skew"`
}

// Balancing moves tasks from the most loaded hosts of a pool to the least.
type Balancing struct {
	Enabled bool `json:"enabled"`
	// Threshold is, by resource, the ratio of the highest load to the lowest above which it starts. The default is 1.
	Threshold map[string]float64 `json:"threshold,omitempty"`
	// Activity is the load that the highest must be above.
	Activity Resources `json:"activity,omitempty"`
}

// Ref implements Object.
func (a *App) Ref() Ref { return Ref{KindApp, a.Name} }

// Grouped reports whether the app constrains its jobs together.
func (a *App) Grouped() bool { return a.MaxHosts > 0 || len(a.Resources) > 0 }

// Reserves reports whether the app keeps any of its pool's capacity free.
func (a *App) Reserves() bool {
	for _, r := range a.Resources {
		if a.MinHosts > 0 && r.Reserve > 0 {
			return true
		}
	}
	return false
}

// CheckMembership says why a job cannot join the app that it names, which is nil if there is none.
func CheckMembership(job *Job, app *App) error {
	switch {
	case job.App == "":
		return nil
	case app == nil:
		return ErrNotFound.Errorf("app: there is none named %q; apply it before the job", job.App)
	case app.Pool != job.Pool:
		return ErrInvalid.Errorf("app: %q is in pool %q, and the job in %q", job.App, app.Pool, job.Pool)
	case app.Owner != "" && app.Owner != job.Owner:
		return ErrForbidden.Errorf("app: %q belongs to %q, and the job to %q", job.App, app.Owner, job.Owner)
	}
	if _, defined := app.Charges()[job.Package]; job.Package != "" && !defined {
		return ErrInvalid.Errorf("package: app %q has none named %q", job.App, job.Package)
	}
	return nil
}

// Charges returns what each package is charged at present.
func (a *App) Charges() map[string]Resources {
	charges := clonePackages(a.Packages)
	for name, next := range a.UpgradeTo {
		if charges == nil {
			charges = map[string]Resources{}
		}
		if charges[name] == nil {
			charges[name] = Resources{}
		}
		for resource, amount := range next {
			charges[name][resource] = max(charges[name][resource], amount)
		}
	}
	return charges
}

// Growing names, in order, the existing packages of which the upgrade raises or adds a resource.
func (a *App) Growing() (names []string) {
	charges := a.Charges()
	for _, name := range slices.Sorted(maps.Keys(a.Packages)) {
		if !maps.Equal(charges[name], a.Packages[name]) {
			names = append(names, name)
		}
	}
	return names
}

func clonePackages(packages map[string]Resources) map[string]Resources {
	packages = maps.Clone(packages)
	for name, resources := range packages {
		packages[name] = maps.Clone(resources)
	}
	return packages
}

// Clone returns a deep copy.
func (a *App) Clone() *App {
	if a = copyOf(a); a == nil {
		return nil
	}
	a.Labels, a.Resources = maps.Clone(a.Labels), maps.Clone(a.Resources)
	a.Packages, a.UpgradeTo = clonePackages(a.Packages), clonePackages(a.UpgradeTo)
	if a.Status = copyOf(a.Status); a.Status != nil {
		s := a.Status
		s.Load, s.Reserved, s.Used = maps.Clone(s.Load), maps.Clone(s.Reserved), maps.Clone(s.Used)
		s.Violations, s.Blockers = slices.Clone(s.Violations), slices.Clone(s.Blockers)
	}
	return a
}

func (b Balancing) clone() Balancing {
	b.Threshold, b.Activity = maps.Clone(b.Threshold), maps.Clone(b.Activity)
	return b
}

func (c *checker) app(a *App) *App {
	a.Kind, a.Status, a.Pool, a.Labels = KindApp, nil, cmp.Or(a.Pool, DefaultPool), c.labels(a.Labels)
	c.flaw(nameFlaw(a.Pool), "pool")
	c.optionalName(a.Owner, "owner")
	c.between(a.MinHosts, 0, math.MaxInt32, "min_hosts")
	c.between(a.MaxHosts, 0, math.MaxInt32, "max_hosts")
	if a.MaxHosts > 0 && a.MinHosts > a.MaxHosts {
		c.flaw(fmt.Sprintf("%d is more than max_hosts, which is %d", a.MinHosts, a.MaxHosts), "min_hosts")
	}
	a.Resources = byResource(c, a.Resources, "resources", func(name string, r AppResource) { c.appResource(a, name, r) })
	a.Packages, a.UpgradeTo = c.packages(a.Packages, "packages"), c.packages(a.UpgradeTo, "upgrade_to")
	return a
}

// byResource checks a table by resource, and spells the known names in lower case. An empty one becomes nil.
func byResource[V any](c *checker, given map[string]V, field string, check func(name string, value V)) map[string]V {
	if len(given) == 0 || !c.atMost(len(given), MaxResources, "resources", field) {
		return nil
	}
	table := make(map[string]V, len(given))
	for typed, value := range given {
		name := canonicalResource(typed)
		if _, twice := table[name]; twice {
			c.flaw("is given twice, in different letter cases", field, name)
		}
		c.flaw(wordFlaw(name, MaxKeyBytes), field, name)
		table[name] = value
		check(name, value)
	}
	return table
}

func (c *checker) appResource(a *App, name string, r AppResource) {
	before := len(c.problems)
	c.within("resources."+name, func() {
		c.finite(Resources{"reserve": r.Reserve, "per_host": r.PerHost, "total": r.Total})
		if len(c.problems) > before || a.MinHosts < 0 || a.MaxHosts < 0 {
			return
		}
		show := func(q Quantity) string { return FormatQuantity(name, q) }
		if r.PerHost > 0 && r.Reserve > r.PerHost {
			c.flaw(fmt.Sprintf("%s is more than per_host, which is %s", show(r.Reserve), show(r.PerHost)), "reserve")
		}
		if r.Total > 0 && r.PerHost > 0 && Quantity(a.MaxHosts) > r.Total/r.PerHost {
			c.flaw(fmt.Sprintf("%s is less than max_hosts × per_host, which is %d × %s", show(r.Total), a.MaxHosts, show(r.PerHost)), "total")
		}
		if overflows(r.Reserve, a.MinHosts) {
			c.flaw(fmt.Sprintf("min_hosts × reserve, %d × %s, overflows 64 bits", a.MinHosts, show(r.Reserve)), "reserve")
		}
	})
}

// finite checks amounts that cannot be unlimited.
func (c *checker) finite(amounts Resources, path ...string) Resources {
	amounts = c.resources(amounts, path...)
	for name, q := range amounts {
		if q == Unlimited {
			c.flaw("cannot be unlimited: leave it out", append(slices.Clone(path), name)...)
		}
	}
	return amounts
}

func (c *checker) packages(packages map[string]Resources, field string) map[string]Resources {
	if len(packages) == 0 || !c.atMost(len(packages), MaxPackages, "packages", field) {
		return nil
	}
	for name, resources := range packages {
		c.flaw(nameFlaw(name), field, name)
		packages[name] = c.finite(resources, field, name)
		maps.DeleteFunc(packages[name], func(_ string, q Quantity) bool { return q == 0 })
	}
	return packages
}

// together checks what ties a job's tasks to each other and to other jobs.
func (c *checker) together(j *Job) {
	c.optionalName(j.App, "app")
	c.optionalName(j.Package, "package")
	if j.Package != "" && j.App == "" {
		c.flaw("needs app, which defines it", "package")
	}
	if j.ExclusivePackage && j.Package == "" {
		c.flaw("needs package", "exclusive_package")
	}
	if j.Waits() {
		j.Wait = nil
	}
	if s := j.Spread; s != nil {
		s.MaxSkew = cmp.Or(s.MaxSkew, 1)
		c.flaw(wordFlaw(s.Label, MaxKeyBytes), "spread", "label")
		c.within("spread", func() { c.between(s.MaxSkew, 1, math.MaxInt32, "max_skew") })
	}
}

// Waits reports whether the job is accepted even if the pool has no room for it.
func (j *Job) Waits() bool { return j.Wait == nil || *j.Wait }

func (c *checker) sharing(p *Pool) {
	p.Buffer = byResource(c, p.Buffer, "buffer", func(name string, share float64) {
		if valid := share >= 0 && share <= 1; !valid {
			c.flaw(fmt.Sprintf("%v is out of range: it is a share from 0 to 1", share), "buffer", name)
		}
	})
	c.within("balancing", func() {
		b := &p.Balancing
		b.Threshold = byResource(c, b.Threshold, "threshold", func(name string, ratio float64) {
			if valid := ratio >= 1 && ratio <= math.MaxInt32; !valid {
				c.flaw(fmt.Sprintf("%v is out of range: it is a ratio of at least 1", ratio), "threshold", name)
			}
		})
		if b.Activity = c.finite(b.Activity, "activity"); len(b.Activity) == 0 {
			b.Activity = nil
		}
	})
}

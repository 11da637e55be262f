package core

import (
	"maps"
	"slices"
	"strings"
)

// jobKind is all that ties a job to others: its app, and the names of its resources.
type jobKind struct{ app, resources string }

// nameSeparator is in no resource's name.
const nameSeparator = "\x00"

// jobKinds counts a pool's unfinished jobs. Its methods accept nil.
type jobKinds map[jobKind]int

func (j *job) kind() jobKind {
	return jobKind{j.Spec.App, strings.Join(sortedNames(j.Spec.Size), nameSeparator)}
}

func (ks jobKinds) count(j *job, n int) {
	if ks == nil {
		return
	}
	kind := j.kind()
	if ks[kind] += n; ks[kind] == 0 {
		delete(ks, kind)
	}
}

// link is something that ties jobs together: a resource, or a grouped app. The zero link is shared by the jobs that declare no resource.
type link struct {
	resource string
	app      *app
}

func (k jobKind) firstLink() link {
	first, _, _ := strings.Cut(k.resources, nameSeparator)
	return link{resource: first}
}

// domains are the connected sets of a pool's unfinished jobs. Nothing that is
// placed or moved in one changes what another can do. They are worked out when
// needed, so there is nothing to merge or split as jobs come and go.
type domains struct{ parent map[link]link }

func (c *Core) domainsOf(p *pool) *domains {
	if p.kinds == nil {
		p.kinds = jobKinds{}
		for _, j := range c.jobs {
			if j.pool == p && j.Finished == 0 {
				p.kinds.count(j, 1)
			}
		}
	}
	d := &domains{parent: map[link]link{}}
	for _, a := range p.apps {
		for resource := range a.Spec.Resources {
			d.join(link{app: a}, link{resource: resource})
		}
	}
	for kind := range p.kinds {
		for resource := range strings.SplitSeq(kind.resources, nameSeparator) {
			d.join(kind.firstLink(), link{resource: resource})
		}
		if a := p.apps[kind.app]; a != nil && a.Spec.Grouped() {
			d.join(kind.firstLink(), link{app: a})
		}
	}
	return d
}

// of returns the link that stands for a whole domain.
func (d *domains) of(l link) link {
	parent, found := d.parent[l]
	if !found {
		return l
	}
	root := d.of(parent)
	d.parent[l] = root
	return root
}

func (d *domains) join(a, b link) {
	if a, b = d.of(a), d.of(b); a != b {
		d.parent[a] = b
	}
}

// domainSizes counts the jobs of each domain that an app has a job in, in the order in which its jobs arrived.
func (a *app) domainSizes() []int {
	d, jobs := a.core.domainsOf(a.pool), map[link]int{}
	for kind, n := range a.pool.kinds {
		jobs[d.of(kind.firstLink())] += n
	}
	sizes := []int{}
	for _, j := range slices.SortedFunc(maps.Keys(a.jobs), byArrival) {
		if root := d.of(j.kind().firstLink()); j.Finished == 0 && jobs[root] > 0 {
			sizes, jobs[root] = append(sizes, jobs[root]), 0
		}
	}
	return sizes
}

package core

import (
	"cmp"
	"maps"
	"slices"
)

// link is something that ties jobs together: a resource, or a grouped app. The zero link is shared by the jobs that declare no resource.
type link struct {
	resource string
	app      *app
}

// domains are the connected sets of a pool's unfinished jobs. Nothing that is
// placed or moved in one changes what another can do. They are worked out when
// needed, so there is nothing to merge or split as jobs come and go.
type domains struct {
	parent map[link]link
	jobs   []*job
}

func (c *Core) domainsOf(p *pool) *domains {
	d := &domains{parent: map[link]link{}}
	for _, a := range p.apps {
		for resource := range a.Spec.Resources {
			d.join(link{app: a}, link{resource: resource})
		}
	}
	for _, j := range c.jobs {
		if j.pool != p || j.Finished != 0 {
			continue
		}
		d.jobs = append(d.jobs, j)
		first := j.someLink()
		for resource := range j.Spec.Size {
			d.join(first, link{resource: resource})
		}
		if j.app != nil && j.app.Spec.Grouped() {
			d.join(first, link{app: j.app})
		}
	}
	return d
}

func (j *job) someLink() link {
	for resource := range j.Spec.Size {
		return link{resource: resource}
	}
	return link{}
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

// list returns each domain's jobs, all by arrival.
func (d *domains) list() [][]*job {
	slices.SortFunc(d.jobs, func(a, b *job) int { return cmp.Compare(a.ID, b.ID) })
	members := map[link][]*job{}
	for _, j := range d.jobs {
		root := d.of(j.someLink())
		members[root] = append(members[root], j)
	}
	return slices.SortedFunc(maps.Values(members), func(a, b []*job) int { return cmp.Compare(a[0].ID, b[0].ID) })
}

package cluster

// tally counts some pods in each domain of a topology, such as each zone.
// It is shared by the pods that ask the same, and kept only while one does.
type tally struct {
	key, topology string
	users         int
	counts        func(*Pod) bool
	// covers says which nodes count, among those with the topology's label. Nil is all of them.
	covers func(*Node) bool

	// domains is nil until it is needed, and again when nodes or namespaces have changed.
	domains map[string]int
	// having is how many domains have each count.
	having  []int
	total   int
	version uint64
}

// share returns the tally with the same key as a new one.
func (c *Cluster) share(t *tally) *tally {
	if c.tallies[t.key] == nil {
		c.tallies[t.key] = t
	}
	t = c.tallies[t.key]
	t.users++
	return t
}

func (c *Cluster) unshare(t *tally) {
	if t.users--; t.users == 0 {
		delete(c.tallies, t.key)
	}
}

func (c *Cluster) outdateTallies() {
	c.loosened++
	for _, t := range c.tallies {
		t.domains = nil
	}
}

// current returns a tally that is up to date.
func (c *Cluster) current(t *tally) *tally {
	if t.domains != nil {
		return t
	}
	t.domains, t.having, t.total = map[string]int{}, []int{0}, 0
	for _, s := range c.sites {
		domain, covered := t.domainOf(s.node)
		if !covered {
			continue
		}
		if _, known := t.domains[domain]; !known {
			t.domains[domain] = 0
			t.having[0]++
		}
		for _, tenant := range s.tenants {
			if t.counts(tenant.Pod) {
				t.add(domain, 1)
			}
		}
	}
	return t
}

func (t *tally) domainOf(n *Node) (domain string, covered bool) {
	if n == nil {
		return "", false
	}
	domain, covered = n.Labels[t.topology]
	return domain, covered && (t.covers == nil || t.covers(n))
}

func (t *tally) note(p *Pod, node *Node, n int, lasting bool) {
	if !t.counts(p) {
		return
	}
	if lasting {
		t.version++
	}
	if domain, covered := t.domainOf(node); covered && t.domains != nil {
		t.add(domain, n)
	}
}

func (t *tally) add(domain string, n int) {
	count := t.domains[domain]
	t.having[count]--
	if count += n; count == len(t.having) {
		t.having = append(t.having, 0)
	}
	t.having[count]++
	t.domains[domain], t.total = count, t.total+n
}

// least is the count of the emptiest domain.
func (t *tally) least() int {
	for count, domains := range t.having {
		if domains > 0 {
			return count
		}
	}
	return 0
}

// repeller counts, in each domain, the tenants that have one term of anti-affinity.
type repeller struct {
	term
	domains map[string]int
	cause   string
}

func (c *Cluster) countRepels(t *Tenant, n int) {
	if t.site.node == nil {
		return
	}
	for _, term := range t.Pod.repels {
		domain, labelled := t.site.node.Labels[term.topology]
		if !labelled {
			continue
		}
		r := c.repellers[term.key]
		if r == nil {
			r = &repeller{term, map[string]int{}, "another pod's anti-affinity on " + term.topology}
			c.repellers[term.key] = r
			c.roll++
		}
		if r.domains[domain] += n; r.domains[domain] == 0 {
			delete(r.domains, domain)
		}
		if len(r.domains) == 0 {
			delete(c.repellers, term.key)
		}
	}
}

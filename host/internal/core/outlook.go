package core

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/berth-scheduler/berth/host/internal/placement"
)

// prospect is what an eviction on a host is expected to cost.
type prospect struct {
	cost  cost
	host  *host
	stamp uint64
	// rough is set while the cost is only a bound, which is worked out properly if it comes first.
	rough bool
}

func (a prospect) before(b prospect) bool {
	if order := a.cost.compare(b.cost); order != 0 {
		return order < 0
	}
	return a.host.Spec.Name < b.host.Spec.Name
}

func (a prospect) outdated() bool { return a.stamp != a.host.Stamp() }

// prospects is a heap, cheapest first. It grows and shrinks through add and take, which do not allocate.
type prospects []prospect

func (ps *prospects) Len() int           { return len(*ps) }
func (ps *prospects) Less(i, j int) bool { return (*ps)[i].before((*ps)[j]) }
func (ps *prospects) Swap(i, j int)      { (*ps)[i], (*ps)[j] = (*ps)[j], (*ps)[i] }
func (ps *prospects) Push(any)           {}
func (ps *prospects) Pop() any           { return nil }

func (ps *prospects) add(p prospect) {
	*ps = append(*ps, p)
	heap.Fix(ps, len(*ps)-1)
}

func (ps *prospects) take() {
	heap.Pop(ps)
	*ps = (*ps)[:len(*ps)-1]
}

// outlook ranks the hosts on which one shape could make room with one bid.
// Like a ranking, it catches up with just the hosts that have changed.
type outlook struct {
	prospects
	bid    bid
	size   *placement.Size
	synced uint64
	// spared is a denial that has made some prospect dearer, or ruled it out.
	spared string
}

// first returns the cheapest prospect that is up to date.
func (o *outlook) first() (p prospect, found bool) {
	for len(o.prospects) > 0 {
		switch top := &o.prospects[0]; {
		case top.outdated():
			o.take()
		case top.rough:
			top.cost, top.rough = top.host.expectedCost(o.bid, o.size), false
			heap.Fix(&o.prospects, 0)
		default:
			return *top, true
		}
	}
	return p, false
}

type outlookKey struct {
	shape, rule string
	bid         bid
}

// maxProspects bounds all of a pool's outlooks together.
const maxProspects = 1 << 20

// smallPool is the most hosts for which nothing is remembered between preemptions. In a
// larger pool, hosts are ranked by the kill order's last answer, and only the best is asked about again.
var smallPool = 32

// preemption is what a pool remembers between preemptions.
type preemption struct {
	outlooks map[outlookKey]*outlook
	// prospects counts those that were added since the outlooks were last forgotten.
	prospects int
	// stalled are the lines to try again, because a judge stopped them.
	stalled []*line
}

func (p *pool) remembers() bool { return p.fleet.Len() > smallPool }

func (p *pool) forgetOutlooks() { p.preemption.outlooks, p.preemption.prospects = nil, 0 }

// retryPreemptions asks the judges again about all that they have stopped.
func (p *pool) retryPreemptions() {
	p.forgetOutlooks()
	for _, l := range p.preemption.stalled {
		if l.stalled = ""; l.head != nil {
			p.queue.wake(l)
		}
	}
	p.preemption.stalled = nil
}

func (p *pool) outlook(l *line, b bid) *outlook {
	pr, key := &p.preemption, outlookKey{l.shape.Key, l.key.rule, b}
	if !p.remembers() || pr.prospects > maxProspects {
		p.forgetOutlooks()
	}
	if pr.outlooks == nil {
		pr.outlooks = map[outlookKey]*outlook{}
	}
	if pr.outlooks[key] == nil {
		const overhead = 8
		pr.outlooks[key], pr.prospects = &outlook{}, pr.prospects+overhead
	}
	return pr.outlooks[key]
}

// catchUp gives a prospect to each host that has changed and is within reach.
func (o *outlook) catchUp(p *pool, shape *placement.Shape, b bid) {
	before := cap(o.prospects)
	o.bid, o.size = b, shape.Size
	if len(o.prospects) > 2*p.fleet.Len() {
		o.prospects = slices.DeleteFunc(o.prospects, prospect.outdated)
		heap.Init(&o.prospects)
	}
	for member := range p.fleet.ChangedSince(o.synced) {
		if h := p.host(member); shape.Selects(member) && h.reach(b).Fits(shape.Size) {
			o.add(prospect{h.survey(b).roughCost(shape.Size), h, h.Stamp(), true})
		}
	}
	o.synced = p.fleet.Clock()
	p.preemption.prospects += cap(o.prospects) - before
}

func (h *host) expectedCost(b bid, size *placement.Size) cost {
	if h.pool.remembers() && count(h.killOrder, b.takes) == count(h.tasks, b.takes) {
		if e := h.evict(b, size, nil, h.killOrder, nobody, nil); e != nil {
			return e.cost
		}
	}
	return h.leastCost(b, size)
}

func nobody(*task) bool { return false }

func count[T any](items []T, match func(T) bool) (n int) {
	for _, item := range items {
		if match(item) {
			n++
		}
	}
	return n
}

// beats reports whether an eviction is at least as good as all that the outlook still expects.
func (o *outlook) beats(e *eviction) bool {
	mine := prospect{cost: e.cost, host: e.host, stamp: e.host.Stamp()}
	next, found := o.first()
	if found && next.before(mine) {
		o.add(mine)
		return false
	}
	return true
}

func (o *outlook) note(spared string) { o.spared = cmp.Or(o.spared, spared) }

package placement

import (
	"container/list"

	"github.com/berth-scheduler/berth/sdk"
)

// entry is a score for one host, or for the members of a class from some order on.
// It holds no pointer, and is checked against the fleet when it comes to the top.
type entry struct {
	score float64
	order uint64
	// stamp is the host's stamp, or the class's birth.
	stamp uint64
	slot  int32
	// device is the scorer's choice, or -1.
	device  int16
	isClass bool
}

func (e *entry) beats(other *entry) bool {
	return e.score > other.score || e.score == other.score && e.order < other.order
}

// ranking is a heap of the hosts that have room for one shape, best first, by one scorer.
type ranking struct {
	entries []entry
	// aside are those that a Rule has turned down during the open Search.
	aside []entry
	// epoch is nil until the first scan.
	epoch *sdk.Epoch
	// scanned and synced are the fleet's clock at the last scan and the last catch-up.
	scanned, synced uint64
	// tidyAt is the length at which outdated entries are next swept out.
	tidyAt int

	owner  **ranking
	recent *list.Element
	// charged is what the ranking counts for in rankings.total.
	charged int
}

func (r *ranking) push(e entry) {
	r.entries = append(r.entries, e)
	at := len(r.entries) - 1
	for at > 0 {
		parent := (at - 1) / 2
		if !e.beats(&r.entries[parent]) {
			break
		}
		r.entries[at], at = r.entries[parent], parent
	}
	r.entries[at] = e
}

func (r *ranking) pop() {
	last := len(r.entries) - 1
	r.entries[0] = r.entries[last]
	if r.entries = r.entries[:last]; last > 0 {
		r.sink(0)
	}
}

func (r *ranking) sink(at int) {
	entries := r.entries
	e := entries[at]
	for child := 2*at + 1; child < len(entries); child = 2*at + 1 {
		if right := child + 1; right < len(entries) && entries[right].beats(&entries[child]) {
			child = right
		}
		if !entries[child].beats(&e) {
			break
		}
		entries[at], at = entries[child], child
	}
	entries[at] = e
}

func (r *ranking) heapify() {
	for at := len(r.entries)/2 - 1; at >= 0; at-- {
		r.sink(at)
	}
	r.tidyAt = 2*len(r.entries) + 32
}

// The bound on all of a fleet's rankings, in entries of 32 bytes.
const (
	minRankingBudget     = 1 << 20
	rankingBudgetPerHost = 128
	// rankingOverhead stands for the shape and the job that a ranking keeps alive.
	rankingOverhead = 96
)

// rankings keeps the most recently used rankings, in bounded memory.
type rankings struct {
	recent list.List
	total  int
	// spare is the memory of the last one dropped.
	spare []entry
}

// use returns the ranking at owner, or puts a new one there.
func (rs *rankings) use(owner **ranking) *ranking {
	if r := *owner; r != nil {
		rs.recent.MoveToFront(r.recent)
		return r
	}
	r := &ranking{owner: owner, entries: rs.spare}
	*owner, r.recent, rs.spare = r, rs.recent.PushFront(r), nil
	return r
}

// account notes a ranking's size, and drops the least recently used to stay within the budget.
func (rs *rankings) account(r *ranking, hosts int) {
	size := cap(r.entries) + rankingOverhead
	rs.total += size - r.charged
	r.charged = size
	// Those at the front may all serve the open Search.
	for rs.total > max(minRankingBudget, rankingBudgetPerHost*hosts) && rs.recent.Len() > 2*(MaxScopeValues+1) {
		rs.drop(rs.recent.Back())
	}
}

func (rs *rankings) drop(element *list.Element) {
	r := rs.recent.Remove(element).(*ranking)
	*r.owner, rs.spare = nil, r.entries[:0]
	rs.total -= r.charged
}

func (rs *rankings) dropAll() {
	for rs.recent.Len() > 0 {
		rs.drop(rs.recent.Back())
	}
}

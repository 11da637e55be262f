package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/host/internal/placement"
)

// finder is a search that starts anew whenever an app or a spread changes which hosts are worth a look.
type finder struct {
	placement.Search
	shape *placement.Shape
	rule  *taskRule
	open  bool
	// confined and round are what held when it was opened.
	confined bool
	round    uint64
}

// Next returns the best host for one more task.
func (f *finder) Next() (placement.Pick, bool) {
	if j := f.rule.job; !f.open || j.app != nil || j.spread != nil {
		f.reopen()
	}
	return f.Search.Next()
}

func (f *finder) reopen() {
	j, round := f.rule.job, uint64(0)
	// A host that is only claimed is not among the app's own.
	scope := placement.Scope{Confined: j.app.confined() && len(j.app.claimed) == 0}
	if j.Spec.Package != "" {
		j.app.sync()
	}
	if j.spread != nil {
		round = j.spread.Round()
	}
	// A job that has claimed a host may use it whatever its spread says.
	if j.spread != nil && len(j.claims) == 0 {
		scope.Areas = j.spread
	}
	if f.open && scope.Confined == f.confined && round == f.round {
		return
	}
	if most := j.Spec.MaxPerHost; most > 0 && j.Tasks()/most > placement.ManyHosts {
		scope.Key = fmt.Sprint(j.ID, most)
		scope.Bars = func(member *placement.Host) bool { return j.capPerHost(j.pool.host(member), 1) == 0 }
	}
	f.Close()
	f.Search, f.open, f.confined, f.round = j.pool.fleet.Search(f.shape, f.rule, scope), true, scope.Confined, round
}

// Close ends the search, if one is open.
func (f *finder) Close() {
	if f.open {
		f.Search.Close()
		f.open = false
	}
	if j := f.rule.job; j.Spec.Package != "" {
		j.app.sync()
	}
}

// keepToRoomiest is for a gang that has failed, perhaps because the scorer spent its app's
// max_hosts on hosts with little room. It reports whether a second try could do better.
func (f *finder) keepToRoomiest() bool {
	j := f.rule.job
	if j.app == nil || j.app.Spec.MaxHosts == 0 || j.app.confined() {
		return false
	}
	slots := map[*host]int{}
	for member := range j.pool.fleet.Selected(f.shape) {
		h := j.pool.host(member)
		if h.Staying(j.app.charges) == 0 && h.Fits(j.size) && j.pool.fleet.Eligible(f.shape, member) && f.rule.Allows(member) {
			slots[h] = j.capPerHost(h, h.Slots(j.size))
		}
	}
	hosts := sortedHosts(slots)
	slices.SortStableFunc(hosts, func(a, b *host) int { return cmp.Compare(slots[b], slots[a]) })
	for _, h := range hosts[min(len(hosts), j.app.Spec.MaxHosts-j.app.hosts()):] {
		delete(slots, h)
	}
	f.Close()
	f.rule.only = func(h *host) bool { return slots[h] > 0 || h.Staying(j.app.charges) > 0 }
	return len(slots) < len(hosts)
}

func byName(a, b *host) int { return cmp.Compare(a.Spec.Name, b.Spec.Name) }

package placement

import (
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
)

// Scope tells a Search which hosts its rule will turn down wholesale, so that it need not walk past them.
type Scope struct {
	// Confined leaves only the hosts where the job's app has a task.
	Confined bool
	// Label, if set, leaves only the hosts that have one of the Values. There are at most MaxScopeValues.
	Label  string
	Values []string
}

// MaxScopeValues bounds the rankings that one Search reads.
const MaxScopeValues = 16

// source is one of the rankings that a Search merges. No host is taken from two.
type source struct {
	shape   *Shape
	ranking *ranking
	// strangers is set if it is only for the hosts where the job's app has no task.
	strangers bool
	// seen is the fleet's clock at the last pick.
	seen uint64
	// checked is the host at the top of the ranking, if that is known to be feasible for this pick.
	checked *Host
}

// take removes the entry at the top.
func (s *source) take() entry {
	s.checked = nil
	return s.ranking.entries.pop()
}

// sourcesOf appends the rankings that cover a scope.
//
// An app's job is ranked in two parts. The hosts that the app is on may owe it a
// reserve, so they have a ranking of their own, which is as small as the app. All
// others are ranked together with other apps' and plain jobs' of the same size.
func (f *Fleet) sourcesOf(sources []source, shape *Shape, scope Scope) []source {
	open, pads := shape, false
	if app := shape.Size.app; app != nil {
		if pads = app.pads(); pads || scope.Confined {
			sources = append(sources, source{shape: shape})
		}
		if scope.Confined {
			return sources
		}
		open = f.opened(shape)
	}
	if scope.Label == "" {
		return append(sources, source{shape: open, strangers: pads})
	}
	for _, value := range scope.Values {
		sources = append(sources, source{shape: f.narrowed(open, scope.Label, value), strangers: pads})
	}
	return sources
}

// like returns what defines a shape, without all that it has cached.
func (s *Shape) like() Shape {
	return Shape{Size: s.Size, entry: s.entry, identity: s.identity, selector: s.selector, labels: s.labels, policyKey: s.policyKey, example: s.example}
}

// opened returns an app's shape without the app, for hosts that have room for its first task there.
func (f *Fleet) opened(shape *Shape) *Shape {
	size := shape.Size
	if shape.open != nil && shape.openedAt == size.app.version {
		return shape.open
	}
	entry := api.Resources{}
	for name, amount := range size.app.packages[size.pkg] {
		entry[name] = min(amount, maxCharge) + min(size.Resources[name], maxCharge)
	}
	for name, amount := range size.app.reserve {
		if amount > max(entry[name], size.Resources[name]) {
			entry[name] = amount
		}
	}
	derived := shape.like()
	derived.Size = size.plain
	if len(entry) > 0 {
		derived.entry = f.Size(entry)
	}
	shape.open, shape.openedAt = f.intern(derived), size.app.version
	return shape.open
}

// narrowed returns a shape that also selects one value of a label, which its selector must allow.
func (f *Fleet) narrowed(shape *Shape, label, value string) *Shape {
	if known := shape.narrower[[2]string{label, value}]; known != nil {
		return known
	}
	selector := slices.DeleteFunc(slices.Clone(shape.selector), func(t term) bool { return t.label == label })
	selector = append(selector, term{label, []string{value}})
	slices.SortFunc(selector, func(a, b term) int { return strings.Compare(a.label, b.label) })
	derived := shape.like()
	derived.selector = selector
	narrower := f.intern(derived)
	if shape.narrower == nil || len(shape.narrower) > 64*MaxScopeValues {
		shape.narrower = map[[2]string]*Shape{}
	}
	shape.narrower[[2]string{label, value}] = narrower
	return narrower
}

// fits reports whether a host belongs in the shape's ranking, by its room.
func (s *Shape) fits(r *Room) bool { return r.Fits(s.Size) && (s.entry == nil || r.has(s.entry)) }

// wanted is the vacancy that fits asks for, if the shape is of no app.
func (s *Shape) wanted(l *layout) (wanted vacancy, possible bool) {
	size := s.Size.in(l)
	if s.entry == nil {
		return size.wanted, !size.unknown
	}
	wanted = slices.Clone(size.wanted)
	wanted[firstAmount:].widen(s.entry.in(l).vector)
	return wanted, !size.unknown
}

package timeline

// Budget bounds work, counted in points that are read or written, so that the
// same request gets the same answer on every machine. Once it is exhausted,
// whatever was computed with it means nothing.
type Budget struct {
	left   int64
	parent *Budget
}

// NewBudget returns a budget of that many points.
func NewBudget(points int64) *Budget { return &Budget{left: points} }

// Part returns a budget whose spending also counts against b.
func (b *Budget) Part(points int64) *Budget { return &Budget{left: points, parent: b} }

// Spend reports whether the work may be done, and counts it if so.
func (b *Budget) Spend(points int) bool {
	if int64(points) > b.left || b.parent != nil && !b.parent.Spend(points) {
		b.left = -1
		return false
	}
	b.left -= int64(points)
	return true
}

// Exhausted reports whether any work was turned down.
func (b *Budget) Exhausted() bool { return b.left < 0 }

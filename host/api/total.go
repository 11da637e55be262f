package api

import (
	"math"
	"math/bits"
)

// Total is an exact sum of quantities. It has 128 bits because the memory of a
// large fleet does not fit a Quantity. The zero value is zero.
type Total struct {
	hi, lo    uint64
	unlimited int
}

// Totals maps resource names to sums.
type Totals map[string]Total

// Add returns t + n×q. A negative n takes back what was added before.
func (t Total) Add(q Quantity, n int) Total {
	if q == Unlimited {
		t.unlimited += n
		return t
	}
	var carry uint64
	if n >= 0 {
		hi, lo := bits.Mul64(uint64(q), uint64(n))
		t.lo, carry = bits.Add64(t.lo, lo, 0)
		t.hi += hi + carry
		return t
	}
	hi, lo := bits.Mul64(uint64(q), uint64(-n))
	t.lo, carry = bits.Sub64(t.lo, lo, 0)
	t.hi -= hi + carry
	return t
}

// Quantity returns the total, or Unlimited if it is too large for one.
func (t Total) Quantity() Quantity {
	if t.unlimited > 0 || t.hi > 0 || t.lo > math.MaxInt64 {
		return Unlimited
	}
	return Quantity(t.lo)
}

// Bits returns the 128 bits of the sum of what is not unlimited, and whether anything is.
func (t Total) Bits() (hi, lo uint64, unlimited bool) { return t.hi, t.lo, t.unlimited > 0 }

// TotalOfBits returns the total of that many thousandths.
func TotalOfBits(hi, lo uint64) Total { return Total{hi: hi, lo: lo} }

// Float returns the total in natural units.
func (t Total) Float() float64 {
	if t.unlimited > 0 {
		return math.Inf(1)
	}
	return (math.Ldexp(float64(t.hi), 64) + float64(t.lo)) / float64(One)
}

// Add adds n×size to the totals, and drops any that reach zero.
func (ts Totals) Add(size Resources, n int) {
	for name, q := range size {
		if sum := ts[name].Add(q, n); sum == (Total{}) {
			delete(ts, name)
		} else {
			ts[name] = sum
		}
	}
}

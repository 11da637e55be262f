// Package timeline is exact arithmetic on amounts of one resource over time. It
// keeps only the moments at which an amount changes.
package timeline

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"sort"

	"github.com/berth-scheduler/berth/host/api"
)

// Amount is a 128-bit quantity. Sums wrap round, so that a fall is an Amount too.
type Amount struct{ hi, lo uint64 }

// Unlimited is more than any sum of bookings.
var Unlimited = Amount{math.MaxUint64, math.MaxUint64}

// Of converts a number that is not negative.
func Of[N ~int64](n N) Amount { return Amount{lo: uint64(n)} }

// OfTotal converts a total.
func OfTotal(t api.Total) Amount {
	hi, lo, unlimited := t.Bits()
	if unlimited {
		return Unlimited
	}
	return Amount{hi, lo}
}

// Total converts back.
func (a Amount) Total() api.Total {
	if a == Unlimited {
		return api.Total{}.Add(api.Unlimited, 1)
	}
	return api.TotalOfBits(a.hi, a.lo)
}

// Int returns an amount that is known to fit 63 bits.
func (a Amount) Int() int64 { return int64(a.lo) }

// Float rounds the amount.
func (a Amount) Float() float64 { return Area{0, a.hi, a.lo}.Float() }

// Big returns the amount for arithmetic that needs more than 128 bits.
func (a Amount) Big() *big.Int {
	return new(big.Int).SetBytes(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, a.hi), a.lo))
}

// IsZero reports whether the amount is nothing.
func (a Amount) IsZero() bool { return a.hi|a.lo == 0 }

// Less reports whether a < b.
func (a Amount) Less(b Amount) bool { return a.hi < b.hi || a.hi == b.hi && a.lo < b.lo }

// Plus returns a + b.
func (a Amount) Plus(b Amount) Amount {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return Amount{a.hi + b.hi + carry, lo}
}

// Minus returns a − b.
func (a Amount) Minus(b Amount) Amount {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	return Amount{a.hi - b.hi - borrow, lo}
}

// Times returns a × n for an n that is not negative.
func (a Amount) Times(n int64) Amount {
	hi, lo := bits.Mul64(a.lo, uint64(n))
	return Amount{a.hi*uint64(n) + hi, lo}
}

// Max returns the larger of two amounts.
func Max(a, b Amount) Amount {
	if a.Less(b) {
		return b
	}
	return a
}

// Fit returns how many units, up to most, can be added to used within limit.
func Fit(limit, used, unit Amount, most int64) int64 {
	if !used.Less(limit) {
		return 0
	}
	room := limit.Minus(used)
	switch {
	case !room.Less(unit.Times(most)):
		return most
	case unit.hi == 0:
		// The quotient is below most, so it cannot overflow.
		n, _ := bits.Div64(room.hi, room.lo, unit.lo)
		return int64(n)
	}
	return int64(sort.Search(int(most), func(n int) bool { return room.Less(unit.Times(int64(n) + 1)) }))
}

// Percent returns pct percent of the amount, rounded down, and of the amount held for d.
// The percentage counts to three decimals.
func (a Amount) Percent(pct float64, d api.Duration) (Amount, Area) {
	share := func(whole *big.Int) Area {
		whole.Mul(whole, big.NewInt(int64(math.Round(pct*1000)))).Quo(whole, big.NewInt(100*1000))
		words := whole.FillBytes(make([]byte, 24))
		return Area{binary.BigEndian.Uint64(words), binary.BigEndian.Uint64(words[8:]), binary.BigEndian.Uint64(words[16:])}
	}
	part := share(a.Big())
	return Amount{part.hi, part.lo}, share(new(big.Int).Mul(a.Big(), big.NewInt(int64(d))))
}

// MarshalJSON writes the amount as a total.
func (a Amount) MarshalJSON() ([]byte, error) { return a.Total().MarshalJSON() }

// UnmarshalJSON reads what MarshalJSON wrote.
func (a *Amount) UnmarshalJSON(data []byte) error {
	var total api.Total
	err := total.UnmarshalJSON(data)
	*a = OfTotal(total)
	return err
}

// Area is an amount times a duration, in 192 bits.
type Area struct{ top, hi, lo uint64 }

// For returns the area of holding the amount for d.
func (a Amount) For(d api.Time) Area {
	middle, lo := bits.Mul64(a.lo, uint64(d))
	top, hi := bits.Mul64(a.hi, uint64(d))
	hi, carry := bits.Add64(hi, middle, 0)
	return Area{top + carry, hi, lo}
}

// Plus returns a + b.
func (a Area) Plus(b Area) Area {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	hi, carry := bits.Add64(a.hi, b.hi, carry)
	return Area{a.top + b.top + carry, hi, lo}
}

func (a Area) minus(b Area) Area {
	lo, borrow := bits.Sub64(a.lo, b.lo, 0)
	hi, borrow := bits.Sub64(a.hi, b.hi, borrow)
	return Area{a.top - b.top - borrow, hi, lo}
}

// Less reports whether a < b.
func (a Area) Less(b Area) bool {
	return a.top < b.top || a.top == b.top && Amount{a.hi, a.lo}.Less(Amount{b.hi, b.lo})
}

// Float rounds the area. Scaling by powers of two is exact, so every machine gets the same result.
func (a Area) Float() float64 {
	return float64(a.top)*0x1p128 + float64(a.hi)*0x1p64 + float64(a.lo)
}

package write

import (
	"context"
	"hash/maphash"
	"iter"
	"math/bits"
)

const stripeCount = 256

// stripes are the locks that make admission serial for one owner. They are
// channels so that a caller can give up waiting.
type stripes [stripeCount]chan struct{}

// stripeSet has a bit for each stripe.
type stripeSet [stripeCount / 64]uint64

var stripeSeed = maphash.MakeSeed()

func newStripes() *stripes {
	var s stripes
	for i := range s {
		s[i] = make(chan struct{}, 1)
	}
	return &s
}

func stripesOf(owners []string) (set stripeSet) {
	for _, owner := range owners {
		set.add(int(maphash.String(stripeSeed, owner) % stripeCount))
	}
	return set
}

func (set *stripeSet) add(stripe int) { set[stripe/64] |= 1 << (stripe % 64) }

func (set stripeSet) covers(other stripeSet) bool {
	for i, word := range other {
		if word&^set[i] != 0 {
			return false
		}
	}
	return true
}

func (set stripeSet) ascending() iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range set {
			for ; word != 0; word &= word - 1 {
				if !yield(i*64 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}

// lock takes all of a set or none.
func (s *stripes) lock(ctx context.Context, set stripeSet) error {
	var taken stripeSet
	for stripe := range set.ascending() {
		select {
		case s[stripe] <- struct{}{}:
			taken.add(stripe)
		case <-ctx.Done():
			s.unlock(taken)
			return ctx.Err()
		}
	}
	return nil
}

func (s *stripes) unlock(set stripeSet) {
	for stripe := range set.ascending() {
		<-s[stripe]
	}
}

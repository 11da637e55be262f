package core

import (
	"cmp"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
)

// stretch is the next unbroken time in which a reservation holds some amount.
type stretch struct {
	// from is zero once it has begun, and api.Forever if there is none.
	from, until api.Time
	// imminent is set if it begins within the pool's lead.
	imminent bool
}

func (s *stretch) includes(at api.Time) bool { return s.from <= at && at < s.until }

func (f *follower) stretchOf(amount api.Totals) stretch {
	b, now := f.booking(), *f.pool.now
	if b == nil {
		return stretch{from: api.Forever}
	}
	from, until := b.Covers(amount, now)
	if from <= now {
		from = 0
	}
	return stretch{from, until, from <= now.Add(f.pool.lead())}
}

// covers says when a reservation covers each of its tasks, the oldest first. At other times a task borrows.
type covers struct {
	// whole is for all of them together, and mixed is set if some task has a cover of its own.
	whole        stretch
	mixed, stale bool
	// rose is set if the reservation may have more to give than when its lines were parked.
	rose bool
}

func (t *task) covered() *stretch { return cmp.Or(t.cover, &t.job.follower.whole) }

func (f *follower) outdateCovers() {
	if !f.stale {
		f.stale, f.pool.staleCovers = true, append(f.pool.staleCovers, f)
	}
}

// refreshCovers is put off until a preemption needs it, and mostly finds that nothing has changed.
func (p *pool) refreshCovers() {
	for _, f := range p.staleCovers {
		if f.stale = false; f.mixed || f.whole != f.stretchOf(f.used) {
			f.workOutCovers(func(h *host) { p.fleet.Touch(h.Host) })
		}
	}
	p.staleCovers = p.staleCovers[:0]
}

// cover works the covers out after the reservation has changed, which may expose tasks to those that wait.
func (f *follower) cover() {
	f.workOutCovers(func(h *host) {
		f.pool.fleet.Touch(h.Host)
		f.pool.gain(h)
	})
}

func (f *follower) workOutCovers(changed func(*host)) {
	var tasks []*task
	for j := range f.jobs {
		for t := range j.started() {
			if t.host != nil && t.Stop == nil {
				tasks = append(tasks, t)
			}
		}
	}
	slices.SortFunc(tasks, func(a, b *task) int { return cmp.Compare(a.Allocation, b.Allocation) })
	before := f.whole
	f.whole, f.mixed = f.stretchOf(f.used), false
	sum, last := api.Totals{}, &stretch{}
	for i, t := range tasks {
		sum.Add(t.Size, 1)
		// A larger sum is covered no better, so from here on all are like the whole.
		if i == 0 || *last != f.whole {
			last = new(f.stretchOf(sum))
		}
		if *cmp.Or(t.cover, &before) != *last {
			changed(t.host)
		}
		if t.cover = nil; *last != f.whole {
			t.cover, f.mixed = last, true
		}
	}
}

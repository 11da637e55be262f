package placement

import (
	"slices"

	"github.com/berth-scheduler/berth/sdk"
)

// maxBatch is the most hosts in one call, which keeps a guest's memory and time per call small at any fleet size.
const maxBatch = 4096

// batch collects the hosts that a ranking has no score for.
type batch struct {
	request sdk.ScoreRequest
	// entries wait for their scores; the last of them match the request's hosts.
	entries []entry
	scores  []sdk.Score
	scorer  Scorer
	asked   int
	err     error
}

func (b *batch) add(host *Host, amounts []int64, e entry) {
	b.request.Hosts.Append(amounts, host.gpus.offered, host.labels)
	if b.entries = append(b.entries, e); len(b.entries)-b.asked == maxBatch {
		b.ask()
	}
}

func (b *batch) ask() {
	waiting := b.entries[b.asked:]
	if len(waiting) > 0 && b.err == nil {
		b.scores = slices.Grow(b.scores[:0], len(waiting))[:len(waiting)]
		clear(b.scores)
		b.err = b.scorer.Score(&b.request, b.scores)
		for i, score := range b.scores {
			waiting[i].score, waiting[i].device = score.Value, int16(score.Device.Index())
		}
	}
	b.asked = len(b.entries)
	b.request.Hosts.Reset(b.request.Hosts.Resources, b.request.Hosts.Labels)
}

// ranked returns a shape's ranking by one scorer, up to date. After a fault
// the ranking is as it was before, so a fault is never cached.
func (f *Fleet) ranked(shape *Shape, which int) (*ranking, error) {
	scorer := f.scorers[which]
	epoch := f.epochFor(which == fallback && scorer.Reads().Demand || which == primary && f.reads.Demand)
	r := f.rankings.use(&shape.rankings[which])
	if r.epoch == epoch && r.synced == f.clock {
		return r, nil
	}
	b := &f.batch
	b.scorer, b.entries, b.asked, b.err = scorer, b.entries[:0], 0, nil
	b.request.Epoch, b.request.Size, b.request.JobLabels = epoch, shape.Size.in(f.layout).vector, shape.labels
	b.request.Hosts.Reset(len(f.layout.names), len(f.reads.HostLabels))

	// An app's own ranking is quicker made anew than caught up with a long list of other hosts.
	app := shape.Size.app
	scan := r.epoch != epoch || app != nil && f.clock-r.synced > uint64(len(app.hosts))+2
	if scan {
		f.collectAll(shape)
	} else {
		f.collectChanged(shape, r.synced)
	}
	if b.ask(); b.err == nil {
		f.merge(r, scan, epoch)
	}
	f.rankings.account(r, f.Len())
	return r, b.err
}

// merge moves the batch's scores into a ranking.
func (f *Fleet) merge(r *ranking, scan bool, epoch *sdk.Epoch) {
	r.synced = f.clock
	if scan {
		r.epoch, r.scanned, r.aside = epoch, f.clock, nil
		r.entries = append(r.entries[:0], f.batch.entries...)
		r.heapify()
		return
	}
	if len(r.entries)+len(f.batch.entries) < r.tidyAt {
		for _, e := range f.batch.entries {
			r.push(e)
		}
		return
	}
	r.entries = slices.DeleteFunc(r.entries, func(e entry) bool { return !e.isClass && f.hostOf(&e) == nil })
	r.entries = append(r.entries, f.batch.entries...)
	r.heapify()
}

// collectAll batches every host that could take the shape, one for each class.
func (f *Fleet) collectAll(shape *Shape) {
	known := f.verdicts.rowOf(shape)
	if app := shape.Size.app; app != nil {
		for host := range app.hosts {
			f.collect(shape, host)
		}
		return
	}
	if lists, found := f.narrowest(shape); found {
		for _, hosts := range lists {
			for _, host := range hosts {
				if !known.denies(host.group) {
					f.collect(shape, host)
				}
			}
		}
		return
	}
	f.classes.update()
	for slot, c := range f.classes.slots.at {
		switch {
		case c == nil || known.denies(f.classes.groups[slot]):
		case c.members.Len() == 1:
			f.collect(shape, c.first)
		case shape.fits(&c.first.Room):
			f.batch.add(c.first, c.first.amounts, entry{order: c.first.order, stamp: c.born, slot: int32(c.slot), isClass: true})
		}
	}
}

// collectChanged batches the hosts that could take the shape and have changed since a stamp.
func (f *Fleet) collectChanged(shape *Shape, since uint64) {
	for host := range f.changedSince(since, f.verdicts.rowOf(shape)) {
		f.collect(shape, host)
	}
}

func (f *Fleet) collect(shape *Shape, host *Host) {
	if app := shape.Size.app; (app == nil || host.tenancyOf(app) >= 0) && shape.fits(&host.Room) && shape.Selects(host) {
		f.batch.add(host, host.shownTo(shape.Size, &f.shown), entry{order: host.order, stamp: host.stamp, slot: int32(host.Slot)})
	}
}

// hostOf returns the host of an entry, or nil if it has changed or gone.
func (f *Fleet) hostOf(e *entry) *Host {
	if host := f.slots.at[e.slot]; host != nil && host.stamp == e.stamp {
		return host
	}
	return nil
}

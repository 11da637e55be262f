package core

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
)

// alarmKind says what an alarm is about. Those of one instant ring in this order.
type alarmKind int

const (
	// hostAlarm is a shrink's deadline. It chooses its victims afresh before any of them is killed.
	hostAlarm alarmKind = iota
	// taskAlarm is the end of a backoff, or the next stage of a stop.
	taskAlarm
	rollAlarm
	// callAlarm is a lease's next call to its provider, and bootAlarm its deadline.
	callAlarm
	bootAlarm
	buyAlarm
	remnantAlarm
	// The kinds from here on may ring for ever, or to no effect.
	blockedAlarm
	planAlarm
	followAlarm
	retryAlarm
	giveBackAlarm
	passAlarm
	alarmKinds
)

// subject names what an alarm is for. Each has at most one.
type subject struct {
	kind alarmKind
	name string
	// pool is set where the name alone is not unique.
	pool   string
	number uint64
}

type alarm struct {
	at api.Time
	subject
}

func (a alarm) before(other alarm) bool {
	if a.at != other.at {
		return a.at < other.at
	}
	return cmp.Or(cmp.Compare(a.kind, other.kind), cmp.Compare(a.name, other.name),
		cmp.Compare(a.pool, other.pool), cmp.Compare(a.number, other.number)) < 0
}

// agenda holds the alarms. All of them follow from stored records.
type agenda struct {
	byTime *btree.BTreeG[alarm]
	times  map[subject]api.Time
	counts [alarmKinds]int
}

func newAgenda() agenda { return agenda{byTime: newTree(alarm.before), times: map[subject]api.Time{}} }

// set replaces a subject's alarm. Zero and api.Forever are none.
func (a *agenda) set(s subject, at api.Time) {
	if a.times[s] == at {
		return
	}
	if a.cancel(s); at != 0 && at != api.Forever {
		a.byTime.Set(alarm{at, s})
		a.times[s] = at
		a.counts[s.kind]++
	}
}

// setBy sees that a subject's alarm rings no later than at.
func (a *agenda) setBy(s subject, at api.Time) {
	if present, found := a.times[s]; !found || at < present {
		a.set(s, at)
	}
}

func (a *agenda) cancel(s subject) {
	if at, found := a.times[s]; found {
		a.byTime.Delete(alarm{at, s})
		delete(a.times, s)
		a.counts[s.kind]--
	}
}

func (a *agenda) next() api.Time {
	if first, found := a.byTime.Min(); found {
		return first.at
	}
	return api.Forever
}

// pop takes off the first alarm, if it is due.
func (a *agenda) pop(now api.Time) (s subject, due bool) {
	first, found := a.byTime.Min()
	if due = found && first.at <= now; due {
		a.cancel(first.subject)
	}
	return first.subject, due
}

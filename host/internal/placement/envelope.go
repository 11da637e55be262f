package placement

import "github.com/berth-scheduler/berth/sdk"

// Envelope is the most room of each kind on any of some hosts: what does not fit it fits none of them.
type Envelope struct{ room Room }

// Include widens the envelope by the room that a host has left.
func (e *Envelope) Include(host *Host) {
	e.widen(host, host.left, host.gpus.whole, host.gpus.largest)
}

// IncludeEmpty widens the envelope by a host's whole capacity.
func (e *Envelope) IncludeEmpty(host *Host) {
	gpu := host.amounts[sdk.GPU]
	e.widen(host, func(column int) int64 { return host.amounts[column] }, gpu/sdk.Unit, min(gpu, sdk.Unit))
}

func (e *Envelope) widen(host *Host, amount func(column int) int64, whole, largest int64) {
	r := &e.room
	if r.layout == nil {
		*r = Room{layout: host.layout, slots: AnySlots, amounts: make([]int64, len(host.used)), used: make([]int64, len(host.used))}
	}
	for column := range r.amounts {
		r.amounts[column] = max(r.amounts[column], amount(column))
	}
	r.gpus.whole, r.gpus.largest = max(r.gpus.whole, whole), max(r.gpus.largest, largest)
}

// Fits reports whether a task of this size might fit one of the hosts.
func (e *Envelope) Fits(size *Size) bool { return e.room.layout != nil && e.room.Fits(size) }

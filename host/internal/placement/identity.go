package placement

import (
	"math"

	"github.com/berth-scheduler/berth/host/api"
)

// Identity is who a job is, as far as hosts that are kept for somebody care.
type Identity struct {
	// Owner is set only if a host has been reserved for it, and Exclusive, the job's name, only if it wants hosts of its own.
	Owner, Exclusive string
}

func (f *Fleet) identityOf(job *api.Job) (id Identity) {
	if f.reservedFor[job.Owner] {
		id.Owner = job.Owner
	}
	if job.Exclusive {
		id.Exclusive = job.Name
	}
	return id
}

// Identity returns who the shape's jobs are.
func (s *Shape) Identity() Identity { return s.identity }

// Excludes says why a host is not for this tenant, or returns "".
func (id Identity) Excludes(host *api.Host) string {
	switch {
	case host.ReservedFor != "" && host.ReservedFor != id.Owner:
		return "reserved for another owner"
	case host.ExclusiveTo == id.Exclusive:
		return ""
	case id.Exclusive == "":
		return "exclusive to another job"
	}
	return "not exclusive to it"
}

// Reserve notes that a host is kept for an owner, or for none. It reports whether jobs' shapes have changed.
func (f *Fleet) Reserve(owner string) (reshape bool) {
	if owner == "" || f.reservedFor[owner] {
		return false
	}
	if f.reservedFor == nil {
		f.reservedFor = map[string]bool{}
	}
	f.reservedFor[owner] = true
	return true
}

// AnySlots is no limit on a host's tasks.
const AnySlots = math.MaxInt32

// SetSlots limits the number of a host's tasks. Those that it has stay.
func (f *Fleet) SetSlots(host *Host, slots int) {
	host.slots = slots
	f.Touch(host)
}

// Full reports whether every slot is taken.
func (r *Room) Full() bool { return r.tasks >= r.slots }

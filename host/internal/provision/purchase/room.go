package purchase

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/sdk"
)

// NoLimit stands for any number of tasks.
const NoLimit = math.MaxInt32

// Room is what a host has left. Its vectors, like all in this package, follow one sizing.Layout.
type Room struct {
	Free  []int64
	Slots int
	// shared is what is left of each GPU that is partly taken, and idle counts those that are untouched.
	shared []int64
	idle   int64
}

// NewRoom returns the room of a host with this much free, of whose GPUs these shares are taken.
func NewRoom(free []int64, slots int, taken []int64) Room {
	r := Room{Free: free, Slots: slots}
	whole := free[sdk.GPU]
	for _, share := range taken {
		if share > 0 && share < sdk.Unit {
			r.shared = append(r.shared, sdk.Unit-share)
			whole -= sdk.Unit - share
		}
	}
	r.idle = max(0, whole/sdk.Unit)
	return r
}

// Clone returns a copy on which to try things out.
func (r Room) Clone() Room {
	r.Free, r.shared = slices.Clone(r.Free), slices.Clone(r.shared)
	return r
}

// empty makes it the room of a new host, without allocating.
func (r *Room) empty(o *Offer) {
	*r = Room{Free: append(r.Free[:0], o.Size...), Slots: o.Slots, shared: r.shared[:0], idle: o.Size[sdk.GPU] / sdk.Unit}
}

// Holds is how many more tasks of a size have room.
func (r *Room) Holds(size []int64) int {
	for i, amount := range size {
		if amount > r.Free[i] {
			return 0
		}
	}
	most := int64(r.Seats(size))
	for i, amount := range size {
		if amount > 0 {
			most = min(most, r.Free[i]/amount)
		}
	}
	return int(most)
}

// Seats is how many more tasks of a size the slots and the GPUs allow, whatever the amounts.
func (r *Room) Seats(size []int64) int {
	return int(min(int64(max(r.Slots, 0)), r.onDevices(size[sdk.GPU])))
}

func (r *Room) onDevices(gpu int64) int64 {
	switch {
	case gpu == 0:
		return NoLimit
	case gpu >= sdk.Unit:
		return r.idle / (gpu / sdk.Unit)
	}
	tasks := r.idle * (sdk.Unit / gpu)
	for _, left := range r.shared {
		tasks += left / gpu
	}
	return tasks
}

// Take gives room to n tasks, which it must hold.
func (r *Room) Take(size []int64, n int) {
	for i, amount := range size {
		r.Free[i] -= amount * int64(n)
	}
	r.Slots -= n
	if gpu := size[sdk.GPU]; gpu >= sdk.Unit {
		r.idle -= gpu / sdk.Unit * int64(n)
	} else if gpu > 0 {
		for range n {
			r.share(gpu)
		}
	}
}

// share takes a part of the fullest GPU that has room for it.
func (r *Room) share(gpu int64) {
	best := -1
	for i, left := range r.shared {
		if left >= gpu && (best < 0 || left < r.shared[best]) {
			best = i
		}
	}
	if best < 0 {
		r.idle, r.shared = r.idle-1, append(r.shared, sdk.Unit-gpu)
		return
	}
	r.shared[best] -= gpu
}

package provision

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/provision/purchase"
	"github.com/berth-scheduler/berth/sdk"
)

const (
	// rankingStep is what changes of variance are rounded to, so that equal ones tie.
	rankingStep = 1e-12
)

// berth is a shared host during one simulation of the spare entries.
type berth struct {
	host *Host
	room purchase.Room
	// capacity is its cpu, memory and disk.
	capacity [3]int64

	// The ranking for the present entry.
	idle, cramped int
	skew          float64
}

// shortage is a spare entry that lacks some hosts.
type shortage struct {
	entry, hosts int
}

// simulate places the spare entries on the shared hosts, and returns those that are short.
func (f *Fleet) simulate() (short []shortage) {
	if len(f.Settings.Spare) == 0 {
		return nil
	}
	ranked := [3]int{sdk.CPU, sdk.Memory, slices.Index(f.layout, api.Disk)}
	shared := f.shared()
	berths := make([]berth, len(shared))
	for i, h := range shared {
		h.spare, berths[i] = 0, berth{host: h, room: f.roomOf(h).Clone()}
		for r, place := range ranked {
			berths[i].capacity[r] = int64(h.Capacity[f.layout[place]])
		}
	}
	var able []*berth
	for n, entry := range f.Settings.Spare {
		size := f.layout.Vector(entry.Size)
		sizeless := slices.Max(size) == 0
		able = able[:0]
		for i := range berths {
			if b := &berths[i]; b.room.Holds(size) > 0 || sizeless && b.room.Slots > 0 {
				b.rank(size, ranked)
				able = append(able, b)
			}
		}
		slices.SortFunc(able, (*berth).compare)
		for _, b := range able[:min(len(able), entry.Count)] {
			b.room.Take(size, 1)
			b.host.spare++
		}
		if len(able) < entry.Count {
			short = append(short, shortage{n, entry.Count - len(able)})
		}
	}
	return short
}

func (b *berth) rank(size []int64, ranked [3]int) {
	b.idle, b.cramped = 0, 0
	if h := b.host; h.State == api.HostActive && h.Tasks == 0 && h.Empty() {
		b.idle = 1
	}
	var before, after [3]float64
	for r, place := range ranked {
		if b.capacity[r]/2 < size[place] {
			b.cramped = 1
		}
		if whole := b.capacity[r]; whole > 0 {
			used := whole - b.room.Free[place]
			before[r], after[r] = float64(used)/float64(whole), float64(used+size[place])/float64(whole)
		}
	}
	b.skew = math.Round((variance(after) - variance(before)) / rankingStep)
}

func (b *berth) compare(other *berth) int {
	if order := cmp.Or(b.idle-other.idle, b.cramped-other.cramped, cmp.Compare(b.skew, other.skew)); order != 0 {
		return order
	}
	return strings.Compare(b.host.Name, other.host.Name)
}

func variance(fills [3]float64) (sum float64) {
	mean := (fills[0] + fills[1] + fills[2]) / 3
	for _, fill := range fills {
		sum += float64((fill - mean) * (fill - mean))
	}
	return sum / 3
}

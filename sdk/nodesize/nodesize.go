// Package nodesize makes a resource calculator from a formula for what a node
// leaves to its tasks. As in Kubernetes, the node pays the overhead once: a task
// can use all that it asks for, up to what its node leaves.
package nodesize

import (
	"math/bits"
	"slices"

	"github.com/berth-scheduler/berth/sdk"
)

// Amounts, in the thousandths that sizes are counted in.
const (
	Millicore = 1
	Core      = sdk.Unit
	MB        = 1_000_000 * sdk.Unit
	GB        = 1000 * MB
	MiB       = 1 << 20 * sdk.Unit
	GiB       = 1024 * MiB
)

// Percent is a hundredth, in the ten-thousandths that shares are counted in.
const Percent = 100

// Share returns a share of an amount, rounded down. The share is at most 100 * Percent.
func Share(amount, share int64) int64 {
	high, low := bits.Mul64(uint64(max(amount, 0)), uint64(share))
	part, _ := bits.Div64(high, low, 100*Percent)
	return int64(part)
}

// Tier takes a share of the part of an amount that lies above the tier before, up to a bound.
type Tier struct{ UpTo, Share int64 }

// Tiered sums what rising tiers take of an amount.
func Tiered(amount int64, tiers ...Tier) (taken int64) {
	from := int64(0)
	for _, tier := range tiers {
		taken += Share(min(amount, tier.UpTo)-from, tier.Share)
		from = tier.UpTo
	}
	return taken
}

// ReservedCPU is the cpu that EKS and GKE keep of a node.
func ReservedCPU(cpu int64) int64 {
	return Tiered(cpu, Tier{Core, 6 * Percent}, Tier{2 * Core, Percent}, Tier{4 * Core, Percent / 2}, Tier{sdk.Unlimited, Percent / 4})
}

// ReservedMemory is the memory that GKE keeps of a node, as AKS once did. They count in different gigabytes.
func ReservedMemory(memory, gigabyte int64) int64 {
	return Tiered(memory, Tier{4 * gigabyte, 25 * Percent}, Tier{8 * gigabyte, 20 * Percent}, Tier{16 * gigabyte, 10 * Percent},
		Tier{128 * gigabyte, 6 * Percent}, Tier{sdk.Unlimited, 2 * Percent})
}

// Formula returns the cpu and memory that a node of some flavor keeps from its tasks. It is a sdk.ResourceCalculator.
type Formula func(flavor *sdk.Flavor) (cpu, memory int64)

// room is an amount of cpu and of memory, at their places in a size.
type room [2]int64

func (r room) holds(size []int64) bool {
	return size[sdk.CPU] <= r[sdk.CPU] && size[sdk.Memory] <= r[sdk.Memory]
}

// allocatable is what a node leaves. It is negative if the node is too small for its own needs.
func (f Formula) allocatable(flavor *sdk.Flavor) (left room) {
	left[sdk.CPU], left[sdk.Memory] = f(flavor)
	for r, kept := range left {
		if left[r] = flavor.Size[r]; left[r] != sdk.Unlimited {
			left[r] -= kept
		}
	}
	return left
}

// AdvertisedSizes are the sizes that the provider lists.
func (Formula) AdvertisedSizes(req *sdk.SizeRequest) [][]int64 {
	return answer(req, func(sdk.SizeQuery, []int64) {})
}

// RealSizes cuts each size to what its flavor leaves. A host of no flavor is taken at its word.
func (f Formula) RealSizes(req *sdk.SizeRequest) [][]int64 {
	return answer(req, func(query sdk.SizeQuery, size []int64) {
		if query.Flavor != sdk.NoFlavor {
			for r, left := range f.allocatable(&req.Flavors[query.Flavor]) {
				size[r] = max(0, min(size[r], left))
			}
		}
	})
}

// LowestRealSizes is like RealSizes. A request for no flavor in particular lands
// where it fits, so it falls short only if no node leaves room for it.
func (f Formula) LowestRealSizes(req *sdk.SizeRequest) [][]int64 {
	rooms := make([]room, len(req.Flavors))
	for i := range rooms {
		rooms[i] = f.allocatable(&req.Flavors[i])
	}
	roomiest := frontier(rooms)
	return answer(req, func(query sdk.SizeQuery, size []int64) {
		if query.Flavor != sdk.NoFlavor {
			cut(size, rooms[query.Flavor])
		} else if !slices.ContainsFunc(roomiest, func(r room) bool { return r.holds(size) }) {
			for i, flavor := range req.Flavors {
				if room(flavor.Size).holds(query.Size) {
					cut(size, rooms[i])
				}
			}
		}
	})
}

// Requests adds a node's overhead only to what goes beyond the room on the flavor in question.
func (f Formula) Requests(req *sdk.SizeRequest) [][]int64 {
	return answer(req, func(query sdk.SizeQuery, size []int64) {
		if query.Flavor == sdk.NoFlavor {
			return
		}
		flavor := &req.Flavors[query.Flavor]
		for r, left := range f.allocatable(flavor) {
			if size[r] > max(left, 0) && size[r] != sdk.Unlimited {
				size[r] += min(flavor.Size[r]-left, sdk.Unlimited-1-size[r])
			}
		}
	})
}

func cut(size []int64, to room) {
	for r, left := range to {
		size[r] = min(size[r], left)
	}
}

// frontier returns a few rooms that between them hold whatever any of the rooms holds.
func frontier(rooms []room) (roomiest []room) {
	for _, next := range rooms {
		if !slices.ContainsFunc(roomiest, func(r room) bool { return r.holds(next[:]) }) {
			roomiest = append(slices.DeleteFunc(roomiest, func(r room) bool { return next.holds(r[:]) }), next)
		}
	}
	return roomiest
}

// answer lets adjust change a copy of each query's size.
func answer(req *sdk.SizeRequest, adjust func(sdk.SizeQuery, []int64)) [][]int64 {
	sizes := make([][]int64, len(req.Queries))
	for i, query := range req.Queries {
		sizes[i] = slices.Clone(query.Size)
		adjust(query, sizes[i])
	}
	return sizes
}

// Package nodesize makes a resource calculator from a formula for what a node
// leaves to its tasks. As in Kubernetes, the node pays the overhead once: a task
// can use all that it asks for, up to what its node leaves.
package nodesize

import (
	"math/bits"

	"github.com/berth-scheduler/berth/sdk"
)

// Amounts, in the thousandths that sizes are counted in.
const (
	Core = sdk.Unit
	MB   = 1_000_000 * sdk.Unit
	GB   = 1000 * MB
	MiB  = 1 << 20 * sdk.Unit
	GiB  = 1024 * MiB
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

// Pods is a flavor's limit on its tasks, or else the fallback. It is small enough to multiply by an amount for each pod.
func Pods(flavor *sdk.Flavor, fallback int32) int64 {
	const most = 1 << 24
	if flavor.MaxPods > 0 {
		return min(int64(flavor.MaxPods), most)
	}
	return min(int64(fallback), most)
}

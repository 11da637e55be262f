package sdk

import "slices"

// ResourceCalculator converts between advertised sizes, which are requested,
// limited and billed, and real sizes, which a workload can use. Each method
// returns one vector of amounts for each of req.Queries.
type ResourceCalculator interface {
	// RealSizes is given the advertised sizes of running tasks.
	RealSizes(req *SizeRequest) [][]int64
	// AdvertisedSizes is given the sizes of flavors, as their provider lists them.
	AdvertisedSizes(req *SizeRequest) [][]int64
	// LowestRealSizes is given requests, and returns the least that each could
	// yield. Only its amounts may be negative, for a request below the overhead.
	LowestRealSizes(req *SizeRequest) [][]int64
	// Requests is given real sizes, and returns the request that guarantees each.
	Requests(req *SizeRequest) [][]int64
}

// DefineResourceCalculator defines a strategy of the role resource-calculator.
func DefineResourceCalculator(name, version string, factory Factory[ResourceCalculator]) Definition {
	return define(RoleResourceCalculator, name, version, factory)
}

// SizeQuestion picks a method of ResourceCalculator.
type SizeQuestion int

// The questions.
const (
	AskRealSizes SizeQuestion = iota
	AskAdvertisedSizes
	AskLowestRealSizes
	AskRequests
)

// SizeRequest asks one question about many sizes.
type SizeRequest struct {
	Question SizeQuestion
	// Resources names the places of each vector of amounts: CPU, Memory, GPU, then others.
	Resources []string
	// Flavors are the pool's host types.
	Flavors []Flavor
	Queries []SizeQuery
}

// Adjusted answers with a copy of each query's size, which adjust may change.
func (req *SizeRequest) Adjusted(adjust func(query SizeQuery, size []int64)) [][]int64 {
	sizes := make([][]int64, len(req.Queries))
	for i, query := range req.Queries {
		sizes[i] = slices.Clone(query.Size)
		adjust(query, sizes[i])
	}
	return sizes
}

// Unchanged answers with each query's own size.
func (req *SizeRequest) Unchanged() [][]int64 { return req.Adjusted(func(SizeQuery, []int64) {}) }

// Flavor is a host type on offer.
type Flavor struct {
	Name   string
	Labels map[string]string
	Size   []int64
	// MaxPods is its limit on the number of tasks, or zero.
	MaxPods int
}

// NoFlavor is the SizeQuery.Flavor of a size that could land on any flavor.
const NoFlavor = -1

// SizeQuery is one size to convert.
type SizeQuery struct {
	Size []int64
	// Flavor is the place in SizeRequest.Flavors of the host's type, or NoFlavor.
	Flavor int
	// Exclusive is set if the job's hosts serve one app.
	Exclusive bool
}

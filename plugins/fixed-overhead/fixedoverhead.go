// Package fixedoverhead is a resource calculator by which every task and host loses the same amounts.
package fixedoverhead

import (
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/config"
)

// Definition is the strategy.
var Definition = sdk.DefineResourceCalculator("fixed-overhead", "1.0.0", config.Typed(Config{}, New))

// Config is the strategy's settings: what is lost of each resource, by jobs that
// share their hosts and by those that do not.
type Config struct {
	Shared    Overhead `json:"shared"`
	Exclusive Overhead `json:"exclusive"`
}

// New returns the calculator.
func New(settings Config) (sdk.ResourceCalculator, error) { return calculator(settings), nil }

type calculator Config

func (c calculator) AdvertisedSizes(req *sdk.SizeRequest) [][]int64 {
	return req.Unchanged()
}

func (c calculator) RealSizes(req *sdk.SizeRequest) [][]int64 {
	return c.convert(req, func(amount, overhead int64) int64 { return max(0, amount-overhead) })
}

func (c calculator) LowestRealSizes(req *sdk.SizeRequest) [][]int64 {
	return c.convert(req, func(amount, overhead int64) int64 { return amount - overhead })
}

func (c calculator) Requests(req *sdk.SizeRequest) [][]int64 {
	return c.convert(req, func(amount, overhead int64) int64 { return amount + min(overhead, sdk.Unlimited-1-amount) })
}

// convert applies a rule to each amount that is not unlimited.
func (c calculator) convert(req *sdk.SizeRequest, rule func(amount, overhead int64) int64) [][]int64 {
	shared, exclusive := c.Shared.vector(req.Resources), c.Exclusive.vector(req.Resources)
	return req.Adjusted(func(query sdk.SizeQuery, size []int64) {
		overhead := shared
		if query.Exclusive {
			overhead = exclusive
		}
		for r, amount := range query.Size {
			if amount != sdk.Unlimited {
				size[r] = rule(amount, overhead[r])
			}
		}
	})
}

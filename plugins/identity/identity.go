// Package identity is the built-in resource calculator: a workload can use all that it asks for.
package identity

import (
	"github.com/berth-scheduler/berth/sdk"
)

// Definition is the strategy.
var Definition = sdk.DefineResourceCalculator("identity", "1.0.0", sdk.NoConfig(New))

// New returns the calculator.
func New() sdk.ResourceCalculator { return calculator{} }

type calculator struct{}

func (calculator) RealSizes(req *sdk.SizeRequest) [][]int64       { return req.Unchanged() }
func (calculator) AdvertisedSizes(req *sdk.SizeRequest) [][]int64 { return req.Unchanged() }
func (calculator) LowestRealSizes(req *sdk.SizeRequest) [][]int64 { return req.Unchanged() }
func (calculator) Requests(req *sdk.SizeRequest) [][]int64        { return req.Unchanged() }

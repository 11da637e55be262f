// Package cheapest is a scorer that prefers hosts with a low price in a label.
package cheapest

import (
	"errors"
	"math"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/config"
)

// Definition is the strategy.
var Definition = sdk.DefineScorer("cheapest", "1.0.0", config.Typed(Config{Label: "price"}, New))

// Config is the strategy's settings.
type Config struct {
	// Label names the host label that holds the price, a number.
	Label string `json:"label"`
}

// New returns the scorer. Among hosts of one price it takes the fullest, so that
// the others may stay empty. A host with no price comes last.
func New(settings Config) (sdk.Scorer, error) {
	if settings.Label == "" {
		return nil, errors.New("label must name the host label that holds the price")
	}
	return scorer(settings), nil
}

const (
	// Prices count between these bounds, and an unknown one lies above them.
	lowestPrice, highestPrice, unknownPrice = 1e-12, 1e15, 2e15
	// tieBreak is the most that room can add to a price, as a share of it.
	tieBreak = 1e-9
)

type scorer Config

func (s scorer) Reads() sdk.Reads { return sdk.Reads{HostLabels: []string{s.Label}} }

func (scorer) Score(req *sdk.ScoreRequest, scores []sdk.Score) {
	for i := range scores {
		host := req.Hosts.At(i)
		// float64() keeps arm64 from fusing the product with the sum, which WASM never does.
		scores[i].Value = -price(host.Label(0)) * (1 + float64(tieBreak*tightestShare(host, req.Size)))
	}
}

func price(label sdk.Label) float64 {
	if math.IsNaN(label.Number) || label.Number < 0 {
		return unknownPrice
	}
	return min(max(label.Number, lowestPrice), highestPrice)
}

// tightestShare is the least share that the host would have left of anything that the task asks for.
func tightestShare(host sdk.Host, size []int64) float64 {
	tightest := 1.0
	for resource, want := range size {
		if want > 0 {
			tightest = min(tightest, float64(host.Free(resource)-want)/float64(host.Capacity(resource)))
		}
	}
	return tightest
}

// Package bestfit is a scorer that prefers the host with the least room left.
package bestfit

import (
	"math"

	"github.com/berth-scheduler/berth/sdk"
)

// Definition is the strategy.
var Definition = sdk.DefineScorer("best-fit", "1.0.0", sdk.NoConfig(New))

// New returns the scorer. It measures room as a volume, the product of what is
// left of each resource, which needs no rate of exchange between cores and bytes.
func New() sdk.Scorer { return scorer{} }

type scorer struct{}

func (scorer) Score(req *sdk.ScoreRequest, scores []sdk.Score) {
	// As WASM a loop costs more than its arithmetic, so the three usual resources get none.
	size := req.Size
	cpu, memory, gpu := size[sdk.CPU], size[sdk.Memory], size[sdk.GPU]
	for i := range scores {
		host := req.Hosts.At(i)
		scores[i].Value = -scale * side(host.Free(sdk.CPU)-cpu) * side(host.Free(sdk.Memory)-memory) * side(host.Free(sdk.GPU)-gpu)
	}
	for resource := sdk.GPU + 1; resource < len(size); resource++ {
		for i := range scores {
			volume := scores[i].Value * side(req.Hosts.At(i).Free(resource)-size[resource])
			if volume < -math.MaxFloat64 {
				volume = -math.MaxFloat64
			}
			scores[i].Value = volume
		}
	}
}

// scale makes a volume about cores × GiB, for people to read. As a power of two it changes no order.
const scale = 0x1p-50

// side is never zero, so that one spent or absent resource does not hide the others.
func side(left int64) float64 { return float64(left) + 1 }

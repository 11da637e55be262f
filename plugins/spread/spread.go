// Package spread is a scorer that prefers the host with the largest share left.
package spread

import "github.com/berth-scheduler/berth/sdk"

// Definition is the strategy.
var Definition = sdk.DefineScorer("spread", "1.0.0", sdk.NoConfig(New))

// New returns the scorer. It adds up the share that a host would have left of
// each resource that the task asks for, and gives a part of a GPU the emptiest device.
func New() sdk.Scorer { return scorer{} }

type scorer struct{}

func (scorer) Score(req *sdk.ScoreRequest, scores []sdk.Score) {
	for resource, want := range req.Size {
		if want == 0 {
			continue
		}
		for i := range scores {
			host := req.Hosts.At(i)
			scores[i].Value += float64(host.Free(resource)-want) / float64(host.Capacity(resource))
		}
	}
	if gpu := req.Size[sdk.GPU]; gpu > 0 && gpu < sdk.Unit {
		for i := range scores {
			scores[i].Device = emptiest(req.Hosts.At(i).Devices())
		}
	}
}

func emptiest(devices []int64) sdk.DeviceChoice {
	choice, most := sdk.AnyDevice, int64(0)
	for i, room := range devices {
		if room > most {
			choice, most = sdk.OnDevice(i), room
		}
	}
	return choice
}

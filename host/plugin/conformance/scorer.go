package conformance

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/host/internal/strategy"
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

const (
	// maxAlone is how many hosts of a case are also asked about one by one.
	maxAlone = 16
	// richMix is as many sizes as a demand mix holds at most.
	richMix = 2048
)

// scorerSuite adds what only a scorer has: requests that follow what it reads, and epochs.
type scorerSuite struct{}

func (scorerSuite) test(t *tester) {
	reads := t.strategy.Scorer().Reads()
	cases := sdktest.ScoreCases(reads)
	if reads.Demand {
		cases = append(cases, sdktest.Case[sdk.ScoreRequest]{Name: "a demand mix with every part of a GPU", Edge: true, Request: func() *sdk.ScoreRequest {
			return scoring(reads, 8, richMix)
		}})
	}
	answered := testCases(t, wire.Scorer, cases)
	t.check("scores a host the same in any batch and place", func() error {
		for _, e := range answered {
			if err := rescore(t.strategy, e); err != nil {
				return fmt.Errorf("%w (asked about %s)", err, e.name)
			}
		}
		return nil
	})
}

// rescore asks about a case's hosts in reverse, and then about some alone.
func rescore(s *strategy.Strategy, e exchange[sdk.ScoreRequest, []sdk.Score]) error {
	reversed := make([]int, len(e.answer))
	for i := range reversed {
		reversed[i] = len(reversed) - 1 - i
	}
	batches := slices.AppendSeq([][]int{reversed}, slices.Chunk(reversed[:min(len(reversed), maxAlone)], 1))
	for _, places := range batches {
		scores, err := strategy.Ask(s, wire.Scorer, withHosts(e.request, places))
		if err != nil {
			return err
		}
		for i, place := range places {
			if first := e.answer[place]; scores[i] != first {
				return fmt.Errorf("%w: it got %s as host %d of %d, and %s as host %d of %d",
					errNeighbours, describe(first), place+1, len(e.answer), describe(scores[i]), i+1, len(places))
			}
		}
	}
	return nil
}

func describe(score sdk.Score) string {
	if score.Device == sdk.AnyDevice {
		return fmt.Sprint(score.Value)
	}
	return fmt.Sprint(score.Value, " on device ", score.Device.Index())
}

// withHosts returns the same request about only some of its hosts.
func withHosts(req *sdk.ScoreRequest, places []int) *sdk.ScoreRequest {
	subset, resources := *req, req.Hosts.Resources
	subset.Hosts = sdk.Hosts{Resources: resources, Labels: req.Hosts.Labels}
	amounts, labels := make([]int64, 2*resources), make([]sdk.Label, req.Hosts.Labels)
	for _, place := range places {
		host := req.Hosts.At(place)
		for r := range resources {
			amounts[r], amounts[resources+r] = host.Capacity(r), host.Free(r)
		}
		for i := range labels {
			labels[i] = host.Label(i)
		}
		subset.Hosts.Append(amounts, host.Devices(), labels)
	}
	return &subset
}

// scoring asks about half a GPU, under a mix of sizes that runs through the parts of a GPU.
func scoring(reads sdk.Reads, hosts, sizes int) *sdk.ScoreRequest {
	demand := make([]sdk.Shape, sizes)
	for i := range demand {
		demand[i] = sdk.Shape{Size: sdktest.Size(float64(1+i%7), float64(4+i%31), float64(1+i*333%1000)/1000), Share: 1 / float64(sizes)}
	}
	return sdktest.Scoring{Size: sdktest.Size(4, 16, 0.5), Hosts: sdktest.Fleet(hosts, reads.HostLabels), Demand: demand}.Request(reads)
}

func (scorerSuite) workloads(s *strategy.Strategy) []workload {
	all := []workload{scoreWorkload("1 host", 1, 16, false), scoreWorkload("100 hosts", 100, 16, false), scoreWorkload("5000 hosts", 5000, 16, false)}
	if s.Scorer().Reads().Demand {
		all = append(all, scoreWorkload(fmt.Sprint("an epoch of ", richMix, " sizes"), 1, richMix, true))
	}
	return all
}

func scoreWorkload(name string, hosts, sizes int, newEpochs bool) workload {
	return workload{name, func(s *strategy.Strategy) func() error {
		scorer, scores := s.Scorer(), make([]sdk.Score, hosts)
		req := scoring(scorer.Reads(), hosts, sizes)
		return func() error {
			if newEpochs {
				req.Epoch = new(*req.Epoch)
			}
			return scorer.Score(req, scores)
		}
	}}
}

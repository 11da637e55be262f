package conformance

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/strategy"
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

const (
	// The long run ends after this many calls or this long, whichever comes first.
	longRunCalls = 10_000
	longRunTime  = 5 * time.Second
)

// role is a suite, whatever its types.
type role interface {
	test(t *tester)
	workloads(s *strategy.Strategy) []workload
}

var roles = map[api.Role]role{
	sdk.RoleScorer:        scorerSuite{},
	sdk.RoleKillOrder:     suite[sdk.KillRequest, []int]{wire.KillOrder, sdktest.KillCases, sdktest.KillRequest, "tasks"},
	sdk.RolePriorityAgent: suite[sdk.DisplaceRequest, sdk.Displacement]{wire.PriorityAgent, sdktest.DisplaceCases, sdktest.DisplaceRequest, "reservations"},
	sdk.RoleExcessHosts:   suite[sdk.ExcessRequest, []int]{wire.ExcessHosts, sdktest.ExcessCases, sdktest.ExcessRequest, "hosts"},
	sdk.RoleResourceCalculator: suite[sdk.SizeRequest, [][]int64]{wire.ResourceCalculator, sdktest.SizeCases, func(queries int) *sdk.SizeRequest {
		return sdktest.SizeRequest(sdk.AskRequests, queries)
	}, "sizes"},
}

type suite[Req, Ans any] struct {
	protocol *wire.Protocol[Req, Ans]
	cases    func() []sdktest.Case[Req]
	// sized builds a request about so many items.
	sized func(count int) *Req
	items string
}

func (s suite[Req, Ans]) test(t *tester) { testCases(t, s.protocol, s.cases()) }

func (s suite[Req, Ans]) workloads(*strategy.Strategy) (all []workload) {
	for _, count := range []int{10, 100, 1000} {
		req := s.sized(count)
		all = append(all, workload{fmt.Sprint(count, " ", s.items), func(asked *strategy.Strategy) func() error {
			return func() error {
				_, err := strategy.Ask(asked, s.protocol, req)
				return err
			}
		}})
	}
	return all
}

// exchange is a case with the first answer that it got.
type exchange[Req, Ans any] struct {
	protocol *wire.Protocol[Req, Ans]
	name     string
	edge     bool
	request  *Req
	answer   Ans
}

func (e exchange[Req, Ans]) repeat(s *strategy.Strategy) error {
	answer, err := strategy.Ask(s, e.protocol, e.request)
	switch {
	case err != nil:
		return fmt.Errorf("%w (asked about %s)", err, e.name)
	case !reflect.DeepEqual(answer, e.answer):
		return fmt.Errorf("%w for %s: first %.120s, then %.120s", errImpure, e.name, fmt.Sprint(e.answer), fmt.Sprint(answer))
	}
	return nil
}

// testCases runs the checks that every role shares, and returns the cases that got a valid answer.
func testCases[Req, Ans any](t *tester, protocol *wire.Protocol[Req, Ans], cases []sdktest.Case[Req]) (answered []exchange[Req, Ans]) {
	for _, c := range cases {
		e := exchange[Req, Ans]{protocol: protocol, name: c.Name, edge: c.Edge, request: c.Request()}
		if t.check("answers: "+c.Name, func() (err error) {
			e.answer, err = strategy.Ask(t.strategy, protocol, e.request)
			return err
		}) {
			answered = append(answered, e)
		}
	}
	repeatAll := func() error {
		for _, e := range slices.Backward(answered) {
			if err := e.repeat(t.strategy); err != nil {
				return err
			}
		}
		return nil
	}
	t.check("answers the same when asked again, in another order", repeatAll)
	t.discard()
	t.check("answers the same after a restart", repeatAll)
	t.check("lasts a long run within its memory", func() error { return longRun(t, answered) })
	return answered
}

func longRun[Req, Ans any](t *tester, answered []exchange[Req, Ans]) error {
	ordinary := slices.DeleteFunc(slices.Clone(answered), func(e exchange[Req, Ans]) bool { return e.edge })
	end := time.Now().Add(longRunTime)
	for call := 0; call < longRunCalls && len(ordinary) > 0 && time.Now().Before(end) && t.ctx.Err() == nil; call++ {
		// A case stays for a hundred calls, since each is a new epoch for a scorer.
		if err := ordinary[call/100%len(ordinary)].repeat(t.strategy); err != nil {
			return fmt.Errorf("after %d calls: %w", call, err)
		}
	}
	return nil
}

package wire_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/sdktest"
	"github.com/berth-scheduler/berth/sdk/wire"
)

var reads = sdk.Reads{HostLabels: []string{"price", "zone"}, JobLabels: []string{"team"}, Demand: true}

func encode[T any](first int64, layout func(*wire.Codec, *T), value *T) wire.Words {
	var codec wire.Codec
	codec.Write(first)
	layout(&codec, value)
	return codec.Message()
}

func word(text string) int64 {
	var words [1]int64
	copy(wire.Bytes(words[:]), text)
	return words[0]
}

// Guests in other languages are written against these exact words.
func TestLayoutsAreThoseDocumented(t *testing.T) {
	bits := func(f float64) int64 { return int64(math.Float64bits(f)) }
	score := sdktest.Scoring{
		Size: []int64{1, 2, 500}, JobLabels: map[string]string{"team": "7"},
		Hosts: []sdktest.Host{{Capacity: []int64{10, 20, 2000}, Free: []int64{5, 6, 1500}, Labels: map[string]string{"price": "1.5"}}},
	}.Request(reads)
	assert.Equal(t, wire.Words{
		4, 3, 2, 3, 1, 2, 500,
		11, 10, 20, 2000, 5, 6, 1500, 2, 3, bits(1.5), -1, bits(math.NaN()),
		2, 1000, 500, 3, word("1.5"), 1, 1, bits(7), 1, word("7"),
	}, encode(wire.OpAsk, wire.Scorer.Request, score))
	assert.Equal(t, wire.Words{0, 1, bits(2), 4}, encode(wire.StatusOK, wire.Scorer.Answer, &[]sdk.Score{{Value: 2, Device: sdk.OnDevice(3)}}))
	assert.Equal(t, wire.Words{3, 1, 3, word("cpu"), 1, bits(1), 1, 9},
		encode(wire.OpEpoch, wire.Epoch, &sdk.Epoch{Resources: []string{"cpu"}, Demand: []sdk.Shape{{Size: []int64{9}, Share: 1}}}))
	assert.Equal(t, wire.Words{0, 3, 2, 0, 1}, encode(wire.StatusOK, wire.KillOrder.Answer, &[]int{2, 0, 1}))
	assert.Equal(t, wire.Words{4, 1, 0, 2, 3, 1, 9, word("long-nam"), word("e"), 0, 0, 2, 1, word("a"), 0, 1, word("b"), 1, word("c"), 0, bits(0.5), 4, 5, 1},
		encode(wire.OpAsk, wire.ExcessHosts.Request, &sdk.ExcessRequest{Now: 1, Floor: 2, Shared: 3, Candidates: []sdk.EmptyHost{
			{Name: "long-name", Labels: map[string]string{"b": "c", "a": ""}, Price: 0.5, Created: 4, EmptySince: 5, Shared: true},
		}}))
}

func TestRequestsSurviveTheWire(t *testing.T) {
	survive(t, wire.Scorer, sdktest.ScoreCases(reads))
	survive(t, wire.KillOrder, sdktest.KillCases())
	survive(t, wire.PriorityAgent, sdktest.DisplaceCases())
	survive(t, wire.ExcessHosts, sdktest.ExcessCases())
	survive(t, wire.ResourceCalculator, sdktest.SizeCases())
}

func survive[Req, Ans any](t *testing.T, role *wire.Protocol[Req, Ans], cases []sdktest.Case[Req]) {
	show := func(req *Req) string {
		if kill, ok := any(req).(*sdk.KillRequest); ok {
			return fmt.Sprint(kill.Now, kill.Cause, kill.Resources, kill.Host, kill.Preemptor, kill.Tasks)
		}
		return fmt.Sprint(req)
	}
	for _, c := range cases {
		req := c.Request()
		assert.Equal(t, show(req), show(role.Clone(req)), c.Name)
		message := encode(wire.OpAsk, role.Request, req)
		for _, damaged := range []wire.Words{message[:len(message)-1], message[:len(message)/2], append(slices.Clone(message), 0)} {
			var codec wire.Codec
			codec.Read(damaged)
			role.Request(&codec, new(Req))
			assert.Error(t, codec.Finish(), c.Name)
		}
	}
}

func TestChecks(t *testing.T) {
	hosts := []sdktest.Host{{Capacity: sdktest.Size(8, 8, 2), Devices: []int64{400, 1000}}}
	score := func(gpus float64, scores ...sdk.Score) error {
		return wire.Scorer.Check(sdktest.Scoring{Size: sdktest.Size(1, 1, gpus), Hosts: hosts}.Request(sdk.Reads{}), &scores)
	}
	kill := func(order ...int) error { return wire.KillOrder.Check(sdktest.KillRequest(2), &order) }
	release := func(order ...int) error { return wire.ExcessHosts.Check(sdktest.ExcessRequest(2), &order) }
	displace := func(putBack []int, lift ...[]int) error {
		req := sdktest.DisplaceRequest(3)
		req.Candidates[2].Priority = req.Request.Priority
		return wire.PriorityAgent.Check(req, &sdk.Displacement{Lift: lift, PutBack: putBack})
	}
	size := func(question sdk.SizeQuestion, sizes ...[]int64) error {
		return wire.ResourceCalculator.Check(sdktest.SizeRequest(question, 1), &sizes)
	}
	for i, err := range []error{
		score(0.4, sdk.Score{Value: -math.MaxFloat64, Device: sdk.OnDevice(0)}), score(1, sdk.Score{Device: sdk.OnDevice(0)}),
		kill(1, 0), release(), release(1), displace(nil), displace([]int{2, 1, 0}, []int{1}, []int{0}),
		size(sdk.AskRequests, []int64{0, 1, 2}), size(sdk.AskLowestRealSizes, []int64{-1, 0, 0}),
	} {
		assert.NoError(t, err, i)
	}
	for want, err := range map[string]error{
		"0 scores for 1 hosts":                score(0),
		"is -Inf, and must be finite":         score(0, sdk.Score{Value: math.Inf(-1)}),
		"device 2 of host 0, which has 2":     score(0, sdk.Score{Device: sdk.OnDevice(2)}),
		"device -2 of host 0":                 score(0.5, sdk.Score{Device: -1}),
		"no room for the task":                score(0.5, sdk.Score{Device: sdk.OnDevice(0)}),
		"1 places for 2 tasks":                kill(0),
		"task 1 twice":                        kill(1, 1),
		"task 2, which was not offered":       kill(0, 2),
		"host -1, which was not offered":      release(-1),
		"host 0 twice":                        release(0, 0),
		"level 1 lifts nobody":                displace([]int{0}, []int{0}, nil),
		"lifted candidate 0 twice":            displace([]int{0}, []int{0}, []int{0}),
		"put-back candidate 3":                displace([]int{0, 3}, []int{0}),
		"candidate 2, whose priority is not":  displace([]int{2}, []int{2}),
		"candidate 1 and does not put it bac": displace([]int{0}, []int{0, 1}),
		"0 sizes for 1 queries":               size(sdk.AskRequests),
		"2 amounts in size 0 for 3":           size(sdk.AskRequests, []int64{1, 1}),
		"negative in memory":                  size(sdk.AskRealSizes, []int64{1, -1, 0}),
		"unlimited in cpu":                    size(sdk.AskRequests, []int64{sdk.Unlimited, 1, 0}),
	} {
		assert.ErrorContains(t, err, want)
	}
}

type recorder struct{ seen string }

func (r *recorder) Score(req *sdk.ScoreRequest, scores []sdk.Score) {
	r.seen = fmt.Sprint(*req.Epoch, req.Size, req.JobLabels, req.Hosts, scores)
	for i := range scores {
		scores[i].Value += float64(i + 1)
	}
}

func TestServer(t *testing.T) {
	guest := &recorder{}
	server := wire.NewServer(sdk.DefineScorer("one", "2", sdk.NoConfig(func() sdk.Scorer { return guest })))
	refusal := func(request wire.Words) (message string) {
		var codec wire.Codec
		require.EqualValues(t, wire.StatusError, codec.Read(server.Handle(request)))
		wire.Text(&codec, &message)
		return message
	}
	ask := encode(wire.OpAsk, wire.Scorer.Request, sdktest.ScoreCases(reads)[0].Request())
	assert.Equal(t, wire.Words{0, 1, 6, word("scorer"), 3, word("one"), 1, word("2")}, server.Handle(wire.Words{wire.OpDescribe}))
	assert.Equal(t, "the strategy is not configured", refusal(ask))
	assert.Equal(t, "this strategy takes no settings", refusal(wire.Words{wire.OpConfigure, 7, word(`{"a":1}`)}))
	assert.Equal(t, wire.Words{0, 0, 0, 0}, server.Handle(wire.Words{wire.OpConfigure, 3, word("{ }")}))
	assert.Equal(t, "no epoch was sent", refusal(ask))
	assert.Equal(t, "unknown operation", refusal(wire.Words{9}))

	for _, c := range append(sdktest.ScoreCases(reads), sdktest.ScoreCases(sdk.Reads{})...) {
		req, direct := c.Request(), &recorder{}
		want := sdktest.Ask(t, wire.Scorer, direct, req)
		require.Equal(t, wire.Words{0}, server.Handle(encode(wire.OpEpoch, wire.Epoch, req.Epoch)))
		assert.Equal(t, encode(wire.StatusOK, wire.Scorer.Answer, &want), server.Handle(encode(wire.OpAsk, wire.Scorer.Request, req)), c.Name)
		assert.Equal(t, direct.seen, guest.seen, c.Name)
	}
	for length := 1; length < len(ask); length++ {
		assert.Equal(t, "it is cut short", refusal(ask[:length]))
	}
}

// FuzzDecode reads any bytes as each layout. What is read whole must be no longer when written again.
func FuzzDecode(f *testing.F) {
	f.Add(wire.Bytes(encode(wire.OpAsk, wire.Scorer.Request, sdktest.ScoreCases(reads)[0].Request())))
	f.Add(wire.Bytes(encode(wire.OpAsk, wire.KillOrder.Request, sdktest.KillRequest(2))))
	f.Add(wire.Bytes(encode(wire.OpAsk, wire.PriorityAgent.Request, sdktest.DisplaceRequest(2))))
	f.Add(wire.Bytes(wire.Words{0, 1, 1, 0, 1, 0}))
	f.Add(wire.Bytes(wire.Words{0, math.MaxInt64, math.MinInt64}))
	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := wire.Copy(nil, data[:len(data)&^7])
		require.NoError(t, err)
		decode(t, message, wire.Describe)
		decode(t, message, wire.Reads)
		decode(t, message, wire.Epoch)
		decodeRole(t, message, wire.Scorer, sdktest.ScoreCases(reads)[2].Request())
		decodeRole(t, message, wire.KillOrder, sdktest.KillRequest(2))
		decodeRole(t, message, wire.PriorityAgent, sdktest.DisplaceRequest(2))
		decodeRole(t, message, wire.ExcessHosts, sdktest.ExcessRequest(2))
		decodeRole(t, message, wire.ResourceCalculator, sdktest.SizeRequest(sdk.AskRequests, 1))
	})
}

func decodeRole[Req, Ans any](t *testing.T, message wire.Words, role *wire.Protocol[Req, Ans], req *Req) {
	decode(t, message, role.Request)
	_ = role.Check(req, decode(t, message, role.Answer))
}

func decode[T any](t *testing.T, message wire.Words, layout func(*wire.Codec, *T)) *T {
	var codec wire.Codec
	value, first := new(T), codec.Read(message)
	if layout(&codec, value); codec.Finish() == nil {
		require.LessOrEqual(t, len(encode(first, layout, value)), len(message))
	}
	return value
}

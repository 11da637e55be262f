package purchase_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/host/internal/provision/purchase"
)

func problem(offers []purchase.Offer, demands ...purchase.Demand) *purchase.Problem {
	return &purchase.Problem{
		Demands: demands, Offers: offers, Suits: [][]bool{slices.Repeat([]bool{true}, len(offers))},
		MaxHosts: purchase.NoLimit, MaxCost: math.Inf(1),
	}
}

func cores(n int64, price float64) purchase.Offer {
	return purchase.Offer{Size: []int64{n, 0, 0}, Slots: purchase.NoLimit, Price: price}
}

func tasks(count int, cores int64) purchase.Demand {
	return purchase.Demand{Size: []int64{cores, 0, 0}, Count: count}
}

// audit checks a plan against the problem's rules, and returns its cost and the tasks served of each demand.
func audit(t require.TestingT, p *purchase.Problem, plan purchase.Plan) (cost float64, served []int) {
	served = make([]int, len(p.Demands))
	for _, host := range plan.Hosts {
		offer := p.Offers[host.Offer]
		free, slots := slices.Clone(offer.Size), offer.Slots
		require.NotEmpty(t, host.Tasks)
		for _, share := range host.Tasks {
			d := p.Demands[share.Demand]
			for r := range free {
				free[r] -= d.Size[r] * int64(share.Count)
			}
			slots -= share.Count
			served[share.Demand] += share.Count
			require.True(t, p.Suits[d.Class][host.Offer] && offer.Exclusive == (d.Tenant != ""))
			require.True(t, d.MaxPerHost == 0 || share.Count <= d.MaxPerHost)
			require.Equal(t, p.Demands[host.Tasks[0].Demand].Tenant, d.Tenant)
		}
		require.True(t, slices.Min(free) >= 0 && slots >= 0, "a host is overfull")
		cost += offer.Price
	}
	require.LessOrEqual(t, len(plan.Hosts), p.MaxHosts)
	require.LessOrEqual(t, cost, p.MaxCost+1e-6)
	for i, d := range p.Demands {
		require.LessOrEqual(t, served[i], d.Count)
		require.True(t, !d.Gang || served[i] == 0 || served[i] == d.Count, "a part of a gang is served")
	}
	return cost, served
}

func TestChoices(t *testing.T) {
	gang := tasks(5, 1)
	gang.Gang = true
	gpus := []purchase.Offer{{Size: []int64{0, 0, 2000}, Slots: 10, Price: 1}}
	for name, c := range map[string]struct {
		*purchase.Problem
		maxHosts int
		maxCost  float64
		cost     float64
		served   []int
	}{
		"the best price per task is not the cheapest in all": {
			Problem: problem([]purchase.Offer{cores(4, 3.6), cores(1, 1), cores(5, 4.55)}, tasks(5, 1)), cost: 4.55, served: []int{5}},
		"shares do not span GPUs": {
			Problem: problem(gpus, purchase.Demand{Size: []int64{0, 0, 600}, Count: 3}), cost: 2, served: []int{3}},
		"a limit on hosts buys larger ones": {
			Problem: problem([]purchase.Offer{cores(1, 1), cores(64, 100)}, tasks(64, 1)), maxHosts: 1, cost: 100, served: []int{64}},
		"a limit on cost serves the first": {
			Problem: problem([]purchase.Offer{cores(2, 1)}, tasks(2, 2), tasks(4, 1)), maxCost: 3, cost: 3, served: []int{2, 2}},
		"a gang past the limit blocks nobody": {
			Problem: problem([]purchase.Offer{cores(1, 1)}, gang, tasks(2, 1)), maxHosts: 4, cost: 2, served: []int{0, 2}},
		"a task past the budget blocks nobody": {
			Problem: problem([]purchase.Offer{cores(1, 1), cores(8, 9)}, tasks(1, 8), tasks(1, 1)), maxCost: 5, cost: 1, served: []int{0, 1}},
		"free hosts are not bought in excess": {
			Problem: problem([]purchase.Offer{cores(1, 0), cores(500, 0)}, tasks(5000, 1)), maxHosts: 10, served: []int{5000}},
	} {
		t.Run(name, func(t *testing.T) {
			if c.maxHosts > 0 {
				c.MaxHosts = c.maxHosts
			}
			if c.maxCost > 0 {
				c.MaxCost = c.maxCost
			}
			cost, served := audit(t, c.Problem, purchase.Cover(c.Problem))
			assert.InDelta(t, c.cost, cost, 1e-9)
			assert.Equal(t, c.served, served)
		})
	}
}

func drawProblem(t *rapid.T, kinds, count int) *purchase.Problem {
	p := problem(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) purchase.Offer {
		return purchase.Offer{
			Size:  []int64{rapid.Int64Range(1, 16).Draw(t, "cpu"), rapid.Int64Range(1, 16).Draw(t, "memory"), 1000 * rapid.Int64Range(0, 2).Draw(t, "gpu")},
			Slots: rapid.IntRange(0, 9).Draw(t, "slots"), Price: float64(rapid.IntRange(0, 20).Draw(t, "price")), Exclusive: rapid.IntRange(0, 3).Draw(t, "exclusive") == 3,
		}
	}), 1, 6).Draw(t, "offers"))
	p.Suits = append(p.Suits, rapid.SliceOfN(rapid.Bool(), len(p.Offers), len(p.Offers)).Draw(t, "suits"))
	p.Demands = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) purchase.Demand {
		return purchase.Demand{
			Size:  []int64{rapid.Int64Range(0, 6).Draw(t, "cpu"), rapid.Int64Range(0, 6).Draw(t, "memory"), rapid.SampledFrom([]int64{0, 0, 500, 1000}).Draw(t, "gpu")},
			Count: rapid.IntRange(1, count).Draw(t, "count"), MaxPerHost: rapid.IntRange(0, 2).Draw(t, "per host"), Gang: rapid.Bool().Draw(t, "gang"),
			Tenant: rapid.SampledFrom([]string{"", "", "a", "b"}).Draw(t, "tenant"), Class: rapid.IntRange(0, 1).Draw(t, "class"),
		}
	}), 1, kinds).Draw(t, "demands")
	return p
}

func TestPlansKeepTheRulesAndRespectTheBound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t, 12, 60)
		plan := purchase.Cover(p)
		cost, served := audit(t, p, plan)
		for i, d := range p.Demands {
			require.Equal(t, plan.Unfit[i], served[i] < d.Count)
		}
		require.LessOrEqual(t, purchase.LowerBound(p), cost+1e-6)

		p.MaxHosts, p.MaxCost = rapid.IntRange(0, 20).Draw(t, "max hosts"), float64(rapid.IntRange(0, 200).Draw(t, "max cost"))
		audit(t, p, purchase.Cover(p))
	})
}

// cheapest tries every way to group single tasks, each named by its demand.
func cheapest(p *purchase.Problem, groups [][]int, rest []int) float64 {
	if len(rest) == 0 {
		total := 0.0
		for _, group := range groups {
			total += priceOf(p, group)
		}
		return total
	}
	best := cheapest(p, append(slices.Clip(groups), rest[:1:1]), rest[1:])
	for i := range groups {
		joined := slices.Clone(groups)
		joined[i] = append(slices.Clip(joined[i]), rest[0])
		best = min(best, cheapest(p, joined, rest[1:]))
	}
	return best
}

func priceOf(p *purchase.Problem, group []int) float64 {
	best := math.Inf(1)
	for o, offer := range p.Offers {
		free, counts, fits := slices.Clone(offer.Size), map[int]int{}, len(group) <= offer.Slots
		for _, demand := range group {
			d := p.Demands[demand]
			for r := range free {
				free[r] -= d.Size[r]
			}
			counts[demand]++
			fits = fits && p.Suits[d.Class][o] && offer.Exclusive == (d.Tenant != "") && d.Tenant == p.Demands[group[0]].Tenant &&
				(d.MaxPerHost == 0 || counts[demand] <= d.MaxPerHost)
		}
		if fits && slices.Min(free) >= 0 {
			best = min(best, offer.Price)
		}
	}
	return best
}

func TestSmallPurchasesAreTheCheapestPossible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawProblem(t, 3, 2)
		cost, served := audit(t, p, purchase.Cover(p))
		var singles []int
		for demand, n := range served {
			singles = append(singles, slices.Repeat([]int{demand}, n)...)
		}
		require.InDelta(t, cheapest(p, nil, singles), cost, 1e-6)
	})
}

func TestALargePurchaseIsNearItsBound(t *testing.T) {
	var offers []purchase.Offer
	for _, memory := range []int64{2, 4, 8} {
		for cpu := int64(2000); cpu <= 96_000; cpu *= 2 {
			offers = append(offers, purchase.Offer{Size: []int64{cpu - 100, cpu*memory - 900, 0}, Slots: 110, Price: float64(cpu) * (30 + 4*float64(memory)) / 1e6})
		}
	}
	p, random := problem(offers), rand.New(rand.NewPCG(1, 2))
	for range 500 {
		cpu := 100 + random.Int64N(8000)
		p.Demands = append(p.Demands, purchase.Demand{Size: []int64{cpu, cpu * (1 + random.Int64N(8)), 0}, Count: 1 + random.IntN(40)})
	}
	cost, _ := audit(t, p, purchase.Cover(p))
	assert.InDelta(t, 1.025, cost/purchase.LowerBound(p), 0.025)
}

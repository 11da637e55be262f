package autoscale

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/sizing"
	"github.com/berth-scheduler/berth/sdk"
)

func node(cores, gib api.Quantity) api.Resources {
	return api.Resources{api.CPU: cores * api.One, api.Memory: gib * api.Gi}
}

// web is two tasks, each of which uses 0.4 cores and 4.9 GB.
func web(size api.Resources) *Job {
	job := NewJob(&api.Job{Size: size, Autoscale: &api.Autoscale{
		Min: api.Allotment{Count: 2, Groups: 1, Size: node(1, 4)}, Max: api.Allotment{Count: 3, Groups: 1, Size: node(8, 32)},
	}})
	job.Usage = using(Vector{0.4, 4.9, 0})
	return job
}

func TestWhatDoesNotScalePicksTheFlavors(t *testing.T) {
	withGPU := func(size api.Resources) api.Resources { size[api.GPU] = api.One; return size }
	ssd := api.Labels{"disk": "ssd"}
	pool := &Pool{Settings: defaults(), WholeHost: true, Calculator: loader(t, api.RuntimeBuiltin, "identity")(t, ""), Flavors: []*api.Flavor{
		{Name: "no-gpu", Labels: ssd, Size: node(2, 8)},
		{Name: "no-label", Size: withGPU(node(2, 8))},
		{Name: "both", Labels: ssd, Size: withGPU(node(4, 16))},
	}}
	job := web(api.Resources{api.GPU: api.One})
	job.Selector = api.Selector{"disk": {"ssd"}}
	assert.Equal(t, api.Allotment{Count: 2, Groups: 1, Size: withGPU(node(4, 16))}, job.Allotment(Decide(job, pool).Best))

	job.Selector = api.Selector{api.FlavorLabel: {"no-label"}}
	assert.Equal(t, withGPU(node(2, 8)), job.Allotment(Decide(job, pool).Best).Size)

	pool.Buys = true
	assert.Contains(t, Decide(job, pool).Reason, "nothing that the pool has or can buy matches")
}

func TestAWholeHostIsJudgedByItsRealSize(t *testing.T) {
	pool := &Pool{Settings: defaults(), WholeHost: true, Calculator: loader(t, api.RuntimeBuiltin, "eks")(t, ""), Flavors: []*api.Flavor{
		{Name: "m5.large", Size: node(2, 8), Slots: 29}, {Name: "m5.xlarge", Size: node(4, 16), Slots: 58},
	}}
	job := web(nil)
	job.Current.Size = VectorOf(node(2, 8))
	assert.Equal(t, node(2, 8), job.Allotment(Fit(job, pool).Best).Size, "a new job starts on the flavor of its size")

	job.Usage.Mean[cpu] = 0.39
	best := Decide(job, pool).Best
	assert.Equal(t, api.Allotment{Count: 2, Groups: 1, Size: node(4, 16)}, job.Allotment(best), "1.95 cores do not fit an m5.large")
	assert.Equal(t, api.Resources{api.CPU: 3920 * api.Milli, api.Memory: 14162 * api.Mi}, job.TaskSize(best))

	job.Min, job.Max = job.Current, job.Current
	assert.Equal(t, api.Resources{api.CPU: 1930 * api.Milli, api.Memory: 6903 * api.Mi}, job.TaskSize(Fit(job, pool).Best))
}

func TestHostsStandInForFlavors(t *testing.T) {
	pool := &Pool{Settings: defaults(), Hosts: []api.Resources{node(1, 8)}, Calculator: loader(t, api.RuntimeBuiltin, "identity")(t, "")}
	job := web(nil)
	assert.Contains(t, Decide(job, pool).Reason, "no flavor or host of the pool is large enough")

	pool.Hosts = append(pool.Hosts, api.Resources{api.CPU: 2 * api.One, api.Memory: api.Unlimited})
	d := Decide(job, pool)
	assert.Equal(t, "3 × cpu=2,memory=7G", job.Allotment(d.Best).String())
	assert.Equal(t, "cpu is 40% used (ideal 20%), memory is 114.1% used (ideal 70%)", d.Reason)

	pool.Settings.Smallest[api.Memory] = 33 * api.Gi
	assert.Equal(t, "max allows 32Gi of memory, and the pool's autoscaling.smallest is 33Gi", Decide(job, pool).Reason)
}

// failing fails at one question.
type failing struct {
	sizing.Calculator
	at sdk.SizeQuestion
}

func (f failing) Ask(req *sdk.SizeRequest) ([][]int64, error) {
	if req.Question == f.at {
		return nil, errors.New("trap")
	}
	return f.Calculator.Ask(req)
}

func TestAFailureAtAnyQuestionChangesNothing(t *testing.T) {
	identity := loader(t, api.RuntimeBuiltin, "identity")(t, "")
	for _, question := range []sdk.SizeQuestion{sdk.AskRealSizes, sdk.AskAdvertisedSizes, sdk.AskLowestRealSizes, sdk.AskRequests} {
		pool := &Pool{Settings: defaults(), Flavors: []*api.Flavor{{Name: "large", Size: node(8, 32)}}, Calculator: failing{identity, question}}
		job := web(nil)
		job.Flavors = map[string]int{"large": 2}
		for _, decide := range []func(*Job, *Pool) Decision{Decide, Suggest, Fit} {
			assert.Equal(t, Decision{NoChange: api.NoChangeCalculatorFailed, Reason: "the resource calculator failed: trap"}, decide(job, pool))
		}
	}
}

func TestSizesAreRoundedUpWithinTheirCeiling(t *testing.T) {
	job := &Job{Scales: everything}
	offer := &Offer{Layout: Layout{Size: Vector{1.26421, 80.0000000001, 8.589934592}}, Ceiling: Unbounded}
	assert.Equal(t, api.Resources{api.CPU: 1265 * api.Milli, api.Memory: 80 * gigabyte, api.Disk: 8 * api.Gi}, job.Allotment(offer).Size)

	offer.Size, offer.Ceiling[disk] = Vector{3.0000000001, 28.5714, 9.9999999}, 10
	assert.Equal(t, api.Resources{api.CPU: 3 * api.One, api.Memory: 27248 * api.Mi, api.Disk: 10 * gigabyte}, job.Allotment(offer).Size)
}

func TestSamplesCountOnceAndLeaveTheWindow(t *testing.T) {
	const hour = api.Duration(time.Hour)
	usage := Usage{Since: now.Add(-11 * hour)}
	add := func(index int, ago api.Duration, cores api.Quantity) string {
		return usage.Add(ReadingOf(api.Sample{Index: index, Time: api.At(now.Add(-ago)), Usage: api.Resources{api.CPU: cores * api.One}}), now, 12*hour)
	}
	assert.Equal(t, "older than the window", add(0, 13*hour, 9))
	assert.Equal(t, "from before the job was last resized", add(0, 12*hour, 9))
	require.Empty(t, add(1, hour, 4))
	require.Empty(t, add(0, 10*hour, 1))
	assert.Equal(t, "no later than the task's last sample", add(1, hour, 4))

	tasks := slices.Values([]int{0, 1})
	assert.Equal(t, Summary{Samples: [resources]int{2}, Mean: Vector{2.5}, Silent: [resources][]int{nil, {0, 1}, {0, 1}}}, usage.Summarize(tasks, now, 12*hour))
	later := usage.Summarize(tasks, now.Add(3*hour), 12*hour)
	assert.Equal(t, Summary{Samples: [resources]int{1}, Mean: Vector{4}, Silent: [resources][]int{{0}, {0, 1}, {0, 1}}}, later)
}

func TestATaskTakesNoMoreThanItsFlavorReallyHas(t *testing.T) {
	pool := &Pool{Settings: defaults(), Calculator: loader(t, api.RuntimeBuiltin, "eks")(t, ""), Flavors: []*api.Flavor{
		{Name: "m5.xlarge", Size: node(4, 16), Slots: 58},
	}}
	job := web(nil)
	job.Usage.Mean[cpu] = 0.8
	cores := func() [2]api.Quantity {
		best := Decide(job, pool).Best
		return [2]api.Quantity{job.Allotment(best).Size[api.CPU], job.TaskSize(best)[api.CPU]}
	}
	assert.Equal(t, [2]api.Quantity{4000, 3920}, cores())

	pool.Learned = map[string]api.Resources{"m5.xlarge": {api.CPU: 3500 * api.Milli}}
	assert.Equal(t, [2]api.Quantity{4000, 3500}, cores())

	pool.WholeHost = true
	assert.Equal(t, [2]api.Quantity{4000, 3500}, cores())

	pool.WholeHost, pool.Flavors = false, append(pool.Flavors, &api.Flavor{Name: "m5.2xlarge", Size: node(8, 32), Slots: 58})
	job.Max.Size[cpu] = 4
	assert.Equal(t, [2]api.Quantity{4000, 4000}, cores(), "a larger flavor holds it all")
}

func TestASelectorChoosesTheDisk(t *testing.T) {
	pool := &Pool{Settings: defaults(), WholeHost: true, Calculator: loader(t, api.RuntimeBuiltin, "identity")(t, ""), Flavors: []*api.Flavor{
		{Name: "slow", Size: node(2, 8), DiskSpeed: api.DiskSlow}, {Name: "fast", Size: node(4, 16), DiskSpeed: api.DiskFast},
	}}
	job := web(nil)
	job.Selector = api.Selector{api.DiskSpeedLabel: {"fast"}}
	assert.Equal(t, node(4, 16), job.Allotment(Decide(job, pool).Best).Size)
}

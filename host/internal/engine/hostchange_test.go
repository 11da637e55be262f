package engine

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/sdk"
)

func (f *fixture) changeHost(name string, change api.HostChange) *api.Host {
	f.tb.Helper()
	_, err := f.ChangeHost(f.tb.Context(), name, change, false)
	require.NoError(f.tb, err)
	return f.hostNamed(name)
}

func (f *fixture) hostNamed(name string) *api.Host {
	f.tb.Helper()
	page, err := f.Hosts(f.tb.Context(), api.Query{Name: name})
	require.NoError(f.tb, err)
	return page.Items[0]
}

func shrink(cores api.Quantity, grace time.Duration) api.HostChange {
	return api.HostChange{Resize: api.Resources{api.CPU: cores * api.One}, Grace: new(api.Duration(grace))}
}

func TestCordonsAndDeadlinesOutliveARestartAndARoutineApply(t *testing.T) {
	f := start(t, Options{Data: t.TempDir()})
	const host = "Host h, capacity: {cpu: 4, gpu: 2}"
	f.apply(host, "Job j, count: 4, size: {cpu: 1}")
	f.changeHost("h", api.HostChange{Cordon: new(true)})
	f.changeHost("h", api.HostChange{Cordon: new(true), Devices: []int{1}})
	changed := f.changeHost("h", shrink(3, time.Hour))
	require.NotZero(t, changed.Status.Deadline)
	require.Equal(t, 1, changed.Status.Stopping)

	f.restart()
	assert.Equal(t, "unchanged unchanged", outcomes(f.try(host)[0], f.put(changed)))
	assert.Equal(t, changed, f.hostNamed("h"))

	f.apply(host + ", labels: {rack: r2}")
	changed.Labels["rack"] = "r2"
	assert.Equal(t, changed, f.hostNamed("h"))
}

func TestAHostChangeIsForAdminsAndPassesAdmission(t *testing.T) {
	f := start(t, Options{})
	f.apply("Host h, capacity: {cpu: 4, gpu: 2}")
	f.load(rules(api.GateAdmission, `deny contains "too small" if input.object.capacity.cpu < input.old.capacity.cpu / 2`))
	before := f.hostNamed("h")
	for _, c := range []struct {
		as     *fixture
		host   string
		change api.HostChange
		want   error
	}{
		{f.as("h", api.RoleAgent), "h", api.HostChange{Cordon: new(false)}, api.ErrForbidden},
		{f.as("ada", api.RoleUser), "h", api.HostChange{Drain: true}, api.ErrForbidden},
		{f, "h", shrink(1, 0), api.ErrDenied},
		{f, "absent", shrink(3, 0), api.ErrNotFound},
		{f, "h", api.HostChange{}, api.ErrInvalid},
		{f, "h", api.HostChange{Cordon: new(true), Devices: []int{2}}, api.ErrInvalid},
	} {
		_, err := c.as.ChangeHost(t.Context(), c.host, c.change, false)
		assert.ErrorIs(t, err, c.want)
	}
	result, err := f.ChangeHost(t.Context(), "h", shrink(3, 0), true)
	require.NoError(t, err)
	assert.Equal(t, api.Updated, result.Change)
	assert.Equal(t, before, f.hostNamed("h"))
}

// firstComer gives up the task that started first.
type firstComer struct{}

func (firstComer) Order(req *sdk.KillRequest) []int {
	return sdk.SortedPlaces(req.Tasks, func(a, b *sdk.Task) int { return int(a.Started - b.Started) })
}

func TestAShrinkFollowsTheKillOrderInUse(t *testing.T) {
	oldest := sdk.DefineKillOrder("oldest", "1", sdk.NoConfig(func() sdk.KillOrder { return firstComer{} }))
	f := start(t, Options{Builtins: []sdk.Definition{oldest}})
	f.apply("Host h, capacity: {cpu: 3}")
	for _, name := range []string{"a", "b", "c"} {
		f.apply("Job " + name + ", size: {cpu: 1}")
	}
	use := api.UseStrategy{Slot: api.Slot{Role: sdk.RoleKillOrder}, Name: "oldest", Shadow: true}
	f.use(use)
	f.changeHost("h", shrink(2, 0))
	require.Eventually(t, func() bool { return f.binding(api.DefaultPool, sdk.RoleKillOrder).Shadow.Disagreed > 0 }, patience, tick)

	use.Shadow = false
	f.use(use)
	f.changeHost("h", shrink(1, 0))
	victims := f.awaitEvents(api.EventPreempted, 2)
	assert.Equal(t, []string{"c", "a"}, []string{victims[0].Name, victims[1].Name})
}

package provision_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/provision"
	"github.com/berth-scheduler/berth/sdk"
)

// releaseAll is a strategy that ignores the floor.
type releaseAll struct{ err error }

func (s releaseAll) Ask(req *sdk.ExcessRequest) (order []int, err error) {
	for place := range req.Candidates {
		order = append(order, place)
	}
	return order, s.err
}

func emptyFleet(floor int, sizes ...caseSize) *provision.Fleet {
	f := &provision.Fleet{Now: caseNow, Settings: &api.Provisioning{Floor: floor, MaxHosts: new(10), Grace: new(api.Duration(0))}}
	for i, size := range sizes {
		f.Hosts = append(f.Hosts, &provision.Host{Host: &api.Host{Name: fmt.Sprint("h", i), Capacity: size.resources()}, State: api.HostReady})
	}
	return f
}

func released(out *provision.Outcome) (names []string) {
	for _, h := range out.Release {
		names = append(names, h.Name)
	}
	return names
}

func TestJudges(t *testing.T) {
	three := slices.Repeat([]caseSize{{1, 1, 1, 1}}, 3)
	on := func(name string, veto provision.Veto) func(*provision.Host) provision.Veto {
		return func(h *provision.Host) provision.Veto {
			if h.Name == name {
				return veto
			}
			return provision.Veto{}
		}
	}
	for name, c := range map[string]struct {
		judges   provision.Judges
		released []string
		reason   string
	}{
		"the floor stands":       {provision.Judges{Strategy: releaseAll{}}, []string{"h0", "h1"}, "the floor is 1 shared host"},
		"a failed strategy":      {provision.Judges{Strategy: releaseAll{errors.New("trap")}}, nil, "an error cancels"},
		"a denial spares a host": {provision.Judges{Strategy: releaseAll{}, Gate: on("h0", provision.Veto{Reason: "frozen"})}, []string{"h1", "h2"}, "frozen"},
		"a failed policy":        {provision.Judges{Strategy: releaseAll{}, Gate: on("h1", provision.Veto{Reason: "x", Failed: true})}, nil, "an error cancels"},
	} {
		t.Run(name, func(t *testing.T) {
			out := emptyFleet(1, three...).Pass(&casePool{}, c.judges)
			assert.Equal(t, c.released, released(out))
			assert.Equal(t, c.released == nil, out.Err != nil)
			assert.Contains(t, out.Staying()[0].Reason, c.reason)
		})
	}
}

func TestSpareRanking(t *testing.T) {
	for name, c := range map[string]struct {
		first, second caseSize
		firstState    api.HostState
		kept          string
	}{
		"ties go by name":               {caseSize{4, 4, 4, 1}, caseSize{8, 8, 8, 1}, api.HostReady, "h0"},
		"an idle active host is last":   {caseSize{4, 4, 4, 1}, caseSize{1, 2, 1, 1}, api.HostActive, "h1"},
		"twice the size comes first":    {caseSize{1.5, 1.5, 1.5, 1}, caseSize{2, 90, 2, 1}, api.HostReady, "h1"},
		"then the least rise in skew":   {caseSize{2, 90, 2, 1}, caseSize{3, 4, 3, 1}, api.HostReady, "h1"},
		"bandwidth counts for room too": {caseSize{4, 4, 4, 0.5}, caseSize{1, 2, 1, 1}, api.HostReady, "h1"},
	} {
		t.Run(name, func(t *testing.T) {
			f := emptyFleet(0, c.first, c.second)
			f.Hosts[0].State, f.Settings.Spare = c.firstState, []api.Spare{{Count: 1, Size: caseSize{1, 1, 1, 1}.resources()}}
			staying := f.Pass(&casePool{}, provision.Judges{Strategy: releaseAll{}}).Staying()
			require.Len(t, staying, 1)
			assert.Equal(t, c.kept, staying[0].Host)
		})
	}
}

func TestHostsThatAreTooSmallEndInAnError(t *testing.T) {
	f := emptyFleet(0, caseSize{1, 1, 1, 1})
	f.Settings.Spare = []api.Spare{{Count: 2, Size: caseSize{2, 2, 2, 2}.resources()}}
	out := f.Pass(&casePool{size: &caseSize{1, 1, 1, 1}}, provision.Judges{Strategy: releaseAll{}})
	assert.ErrorContains(t, out.Err, "spare entry 1 still lacks 2")
	assert.Len(t, f.Bought(), 2)
	assert.Empty(t, out.Release)
}

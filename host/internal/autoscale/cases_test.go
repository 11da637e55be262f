package autoscale

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/casetest"
)

// The format of a case is described at the top of autoscaling.yaml.
type (
	scaleCase struct {
		Mode      string `yaml:"mode"`
		Kind      string `yaml:"kind"`
		Pool      string `yaml:"pool"`
		Exclusive bool   `yaml:"exclusive"`
		Flavors   []struct {
			Size       Vector `yaml:"size"`
			RemoteDisk bool   `yaml:"remote_disk"`
		} `yaml:"flavors"`
		Overhead  *caseOverhead `yaml:"overhead"`
		Current   *caseLayout   `yaml:"current"`
		Min       caseLayout    `yaml:"min"`
		Max       caseLayout    `yaml:"max"`
		Load      Vector        `yaml:"load"`
		Samples   *int          `yaml:"samples"`
		Unsampled int           `yaml:"unsampled_tasks"`
		Retiring  int           `yaml:"retiring_tasks"`
		Expect    struct {
			caseLayout `yaml:",inline"`
			Fulfilment *float64     `yaml:"fulfilment"`
			Cost       *float64     `yaml:"cost"`
			NoChange   api.NoChange `yaml:"no_change"`
		} `yaml:"expect"`
	}
	caseOverhead struct {
		Shared    Vector `yaml:"shared"`
		Exclusive Vector `yaml:"exclusive"`
	}
	caseLayout struct {
		Count  int     `yaml:"count"`
		Groups int     `yaml:"groups"`
		Size   *Vector `yaml:"size"`
	}
)

func (l caseLayout) layout(noSize Vector) Layout {
	return Layout{l.Count, cmp.Or(l.Groups, 1), *cmp.Or(l.Size, &noSize)}
}

func TestCases(t *testing.T) {
	for _, runtime := range []api.Runtime{api.RuntimeBuiltin, api.RuntimeWASM, api.RuntimeProcess} {
		t.Run(string(runtime), func(t *testing.T) {
			load := loader(t, runtime, "fixed-overhead")
			casetest.Run(t, "autoscaling.yaml", func(t *testing.T, c scaleCase) {
				overhead := cmp.Or(c.Overhead, &caseOverhead{})
				config, err := json.Marshal(map[string]api.Resources{"shared": sizeOf(overhead.Shared), "exclusive": sizeOf(overhead.Exclusive)})
				require.NoError(t, err)
				pool := c.pool(t)
				pool.Calculator = load(t, string(config))
				decide := map[string]func(*Job, *Pool) Decision{"": Decide, "autoscale": Decide, "suggest": Suggest, "fit": Fit}[c.Mode]
				require.NotNil(t, decide, "unknown mode %q", c.Mode)
				c.check(t, decide(c.job(t, overhead, pool.Settings), pool))
			})
		})
	}
}

func (c *scaleCase) pool(t *testing.T) *Pool {
	require.Contains(t, []string{"", "shared", "whole"}, c.Pool)
	pool := &Pool{Settings: defaults(), WholeHost: c.Pool == "whole"}
	for i, given := range c.Flavors {
		flavor := &api.Flavor{Name: fmt.Sprint("flavor-", i), Size: sizeOf(given.Size)}
		if given.RemoteDisk {
			flavor.StorageType = api.StorageRemote
		}
		pool.Flavors = append(pool.Flavors, flavor)
	}
	return pool
}

func (c *scaleCase) job(t *testing.T, overhead *caseOverhead, settings *api.AutoscaleSettings) *Job {
	require.Contains(t, []string{"stateless", "stateful"}, c.Kind)
	job := &Job{Stateful: c.Kind == "stateful", Exclusive: c.Exclusive, Scales: everything, Min: c.Min.layout(Vector{}), Max: c.Max.layout(Unbounded)}
	if job.Current = job.Min; c.Current == nil {
		return job
	}
	job.Current, job.Flavors = c.Current.layout(Vector{}), map[string]int{"": c.Current.Count}
	if c.Retiring > 0 {
		job.Flux = "tasks are retiring"
	}
	lost := overhead.Shared
	if c.Exclusive {
		lost = overhead.Exclusive
	}
	reading := Reading{Has: everything}
	for r, load := range c.Load {
		reading.Amounts[r] = load * (job.Current.Size[r] - lost[r])
	}
	var usage Usage
	samples, sampled := *cmp.Or(c.Samples, new(1000)), c.Current.Count-c.Unsampled
	for i := 0; i < samples && sampled > 0; i++ {
		reading.Index, reading.Time = i%sampled, now.Add(api.Duration(i-samples)*api.Duration(time.Millisecond))
		require.Empty(t, usage.Add(reading, now, settings.Window))
	}
	job.Usage = usage.Summarize(slices.Values(indexes(c.Current.Count)), now, settings.Window)
	return job
}

func (c *scaleCase) check(t *testing.T, got Decision) {
	const within = 0.001
	want := c.Expect
	require.Equal(t, want.NoChange, got.NoChange, got.Reason)
	if want.NoChange != "" {
		assert.NotEmpty(t, got.Reason)
		return
	}
	assert.Equal(t, [2]int{want.Count, cmp.Or(want.Groups, 1)}, [2]int{got.Best.Count, got.Best.Groups}, "count and groups")
	if want.Size != nil {
		assert.InDeltaSlice(t, want.Size[:], got.Best.Size[:], within, "size")
	}
	if want.Fulfilment != nil {
		assert.InDelta(t, *want.Fulfilment, got.Best.Fulfilment, within, "fulfilment")
	}
	if want.Cost != nil {
		assert.InDelta(t, *want.Cost, got.Best.Cost, within, "cost")
	}
}

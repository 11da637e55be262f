package core_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/host/api"
)

func TestBuyingObeysAnApp(t *testing.T) {
	packaged := func(exclusive bool) *api.Job {
		job := member("web", 4, 1)
		job.Package, job.ExclusivePackage = "p", exclusive
		return job
	}
	gang := func(count int) *api.Job {
		job := member("web", count, 2)
		job.Gang = true
		return job
	}
	packages := map[string]api.Resources{"p": cpu(1)}
	for name, tc := range map[string]struct {
		app    *api.App
		jobs   []*api.Job
		bought []string
		placed int
	}{
		"total":                 {shop(0, api.AppResource{Total: 4000}), []*api.Job{member("web", 1, 2), member("db", 9, 2)}, []string{"small", "small"}, 2},
		"max_hosts":             {shop(2, api.AppResource{}), []*api.Job{member("web", 20, 2)}, []string{"large", "large"}, 8},
		"one host for two jobs": {shop(1, api.AppResource{}), []*api.Job{member("web", 1, 1), member("db", 1, 2)}, []string{"large"}, 2},
		"reserve":               {shop(0, api.AppResource{Reserve: 3000}), []*api.Job{member("web", 1, 1)}, []string{"large"}, 1},
		"reserve above all":     {shop(0, api.AppResource{Reserve: 9000}), []*api.Job{member("web", 1, 1)}, nil, 0},
		"per_host":              {shop(0, api.AppResource{PerHost: 2000}), []*api.Job{member("web", 4, 1), member("db", 4, 1)}, []string{"small", "small", "small", "small"}, 8},
		"shared package":        {&api.App{Name: "shop", Packages: packages}, []*api.Job{packaged(false)}, []string{"large"}, 4},
		"exclusive package":     {&api.App{Name: "shop", Packages: packages}, []*api.Job{packaged(true)}, []string{"large"}, 4},
		"gang":                  {shop(2, api.AppResource{}), []*api.Job{gang(5)}, []string{"large", "small"}, 5},
		"gang beyond max_hosts": {shop(2, api.AppResource{}), []*api.Job{gang(9)}, nil, 0},
		"gang beyond total":     {shop(0, api.AppResource{Total: 4000}), []*api.Job{gang(3)}, nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t, api.Provisioning{})
			c.put(tc.app)
			for _, job := range tc.jobs {
				c.put(job)
			}
			c.run(10 * second)
			c.restart()
			c.run(hour)
			assert.ElementsMatch(t, tc.bought, c.bought())
			assert.Equal(t, tc.placed, c.seen.Pools[api.DefaultPool].Status.Placed)
		})
	}
}

func zoned(name, zone string, cores api.Quantity, price float64) *api.Flavor {
	return &api.Flavor{Name: name, Size: cpu(cores), Price: &price, Labels: api.Labels{"zone": zone}}
}

func TestBuyingSpreadsOverTheZonesOfTheFlavors(t *testing.T) {
	c := newCloud(t, api.Provisioning{})
	c.put(zoned("in-b", "b", 8, 4), spreadOver(work("web", 6, 1), 1))
	c.run(hour)
	assert.ElementsMatch(t, []string{"large", "in-b"}, c.bought())
	assert.Equal(t, map[string]int{"a": 3, "b": 3}, c.zonesOf("web"))
}

func TestNoHostIsBoughtThatASpreadWouldLeaveEmpty(t *testing.T) {
	c := newCloud(t, api.Provisioning{})
	c.put(zonedHost("own", "b", 1), spreadOver(work("web", 30, 1), 1))
	c.run(hour)
	assert.Equal(t, []string{"large"}, c.bought())
	assert.Equal(t, map[string]int{"a": 2, "b": 1}, c.zonesOf("web"))
	assert.Contains(t, c.waiting("web").Reason, "its spread needs room where zone is b")

	c.put(zoned("in-b", "b", 8, 4), spreadOver(work("web", 16, 1), 1))
	c.run(hour)
	assert.Equal(t, []string{"large", "in-b"}, c.bought(), "zone a has room once zone b catches up")
	assert.Equal(t, map[string]int{"a": 8, "b": 8}, c.zonesOf("web"))
}

func TestWorkThatOnlyReservesKeepWaitingBuys(t *testing.T) {
	gang := work("web", 3, 2)
	gang.Gang = true
	for name, job := range map[string]*api.Job{"tasks": work("web", 3, 2), "gang": gang, "on its app's only host": member("web", 3, 2)} {
		t.Run(name, func(t *testing.T) {
			c := newCloud(t, api.Provisioning{})
			c.put(zonedHost("own", "a", 8), shop(1, api.AppResource{}), reserving("idle", 1, 6), job)
			c.run(hour)
			assert.Equal(t, []string{"small", "small"}, c.bought())
			assert.Equal(t, 3, c.status("web").Placed)
		})
	}
}

func TestAPassKeepsTheHostsThatReservesNeed(t *testing.T) {
	c := newCloud(t, api.Provisioning{})
	c.put(work("batch", 3, 8))
	c.run(minute)
	c.drop(api.KindJob, "batch")
	c.put(reserving("idle", 2, 5))
	c.run(hour)
	assert.Len(t, c.machines, 2)
	assert.Equal(t, "apps have reserved its capacity", c.explain().Stay[0].Reason)

	c.drop(api.KindApp, "idle")
	assert.True(t, c.Pending(), "a simulation goes on to the next pass")
	c.run(hour)
	assert.Empty(t, c.machines)
}

// TestBuyingForAppsComesToRest sees that no rule is broken, and that no host is bought again and again for work that cannot use it.
func TestBuyingForAppsComesToRest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := newCloud(t, api.Provisioning{})
		defer c.logEvents(t)
		c.put(zoned("in-b", "b", 4, 2))
		for _, name := range []string{"a", "b"} {
			require.Equal(t, "ok", c.putApp(someApp(t, name), true))
		}
		for i := range rapid.IntRange(1, 5).Draw(t, "jobs") {
			job := work(fmt.Sprint("j", i), rapid.IntRange(1, 6).Draw(t, "count"), one[api.Quantity](t, "size", 1, 2, 3))
			job.Membership, job.Gang, job.MaxPerHost = someMembership(t), one(t, "gang", false, false, true), one(t, "max_per_host", 0, 0, 1)
			job.Spread = one(t, "spread", nil, nil, &api.Spread{Label: "zone"})
			c.put(job)
		}
		c.run(40 * minute)
		bought := len(c.made)
		c.run(40 * minute)
		require.Len(t, c.made, bought)
		require.Empty(t, c.seen.violations())
		for name, job := range c.seen.Jobs {
			if job.Spec.App == "" && job.Spec.Spread == nil {
				require.Zero(t, job.Status.Pending, name)
			}
		}
	})
}

func TestAJobBeyondOnePurchaseIsToldSo(t *testing.T) {
	c := newCloud(t, api.Provisioning{})
	for i := range 257 {
		job := work(fmt.Sprint("job-", i), 1, 2)
		job.Selector = api.Selector{"zone": {fmt.Sprint(i)}}
		c.put(job)
	}
	c.run(minute)
	assert.Contains(t, c.waiting("job-256").Reason, "one purchase looks at 256 different choices of hosts")
}

func TestAHostStaysWhileATaskThatHasMovedIsInItsGrace(t *testing.T) {
	c, job := newCloud(t, api.Provisioning{Grace: new(api.Duration(0))}), member("web", 2, 1)
	job.Grace = new(hour)
	c.put(shop(0, api.AppResource{PerHost: 1000}), job)
	c.run(minute)
	c.put(shop(1, api.AppResource{}))
	c.run(30 * minute)
	assert.Equal(t, 1, c.moves())
	assert.Len(t, c.machines, 2)
	c.run(hour)
	assert.Len(t, c.machines, 1)
}

func TestAGangDoesNotCountOnRoomThatAHostHoldsInReserve(t *testing.T) {
	c, gang := newCloud(t, api.Provisioning{}), work("ring", 2, 2)
	gang.Gang = true
	c.put(zonedHost("own", "a", 8), shop(0, api.AppResource{Reserve: 6000}), member("web", 1, 1))
	c.put(gang)
	c.run(hour)
	assert.Equal(t, []string{"small"}, c.bought())
	assert.Equal(t, 2, c.status("ring").Placed)
}

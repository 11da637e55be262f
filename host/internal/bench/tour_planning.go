package main

import (
	"context"
	"fmt"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

func (t tour) reservationTrials() []trial {
	booking := func(from, until time.Duration) *api.Reservation {
		return &api.Reservation{Name: "booked", Arrival: api.In(api.Duration(from)), Deadline: api.In(api.Duration(until)), Stages: []api.Stage{
			{Count: new(10), Size: cores(2), Duration: api.Duration(2 * time.Hour)},
		}}
	}
	later := booking(time.Hour, 8*time.Hour)
	return []trial{
		repeated("book a reservation", 0, func(int) []act { return []act{applying(later), deleting(later).aside()} }),
		quick("get the reservations' plan", paging(api.Service.Reservations, api.Query{Allocation: true}).typed("get", "reservations")).with(later),
		submitting("submit a job beside a reservation", small("beside", 10)).with(later),
	}
}

func appTrials() []trial {
	const hosts = 4
	app := func(name string, maxHosts, perHost int) *api.App {
		return &api.App{Name: name, MinHosts: 1, MaxHosts: maxHosts, Resources: map[string]api.AppResource{
			api.CPU: {Reserve: api.One, PerHost: api.Quantity(perHost) * api.One},
		}}
	}
	member := func(app string) *api.Job {
		return edited(small(app+"-member", hosts), func(j *api.Job) { j.App = app })
	}
	shop, halved := app("shop", hosts, 2), app("halved", hosts/2, 4)
	explain := asking(func(ctx context.Context, b berth) (*api.AppExplanation, error) { return b.ExplainApp(ctx, shop.Name) })
	repaired := func(ctx context.Context, service api.Service) (bool, error) {
		page, err := service.Apps(ctx, api.Query{Name: halved.Name})
		return err == nil && page.Items[0].Status.Hosts <= halved.MaxHosts && page.Items[0].Status.Moving == 0, err
	}
	return []trial{
		submitting("submit 4 tasks of an app", member(shop.Name)).with(shop),
		repeated("update an app", 0, func(i int) []act { return []act{applying(app(shop.Name, hosts, 3+i))} }).with(shop, member(shop.Name)),
		quick("explain an app", explain.typed("explain", "app", shop.Name)).with(shop, member(shop.Name)),
		trial{name: "repair an app from 4 hosts to 2", growth: flat, places: hosts + 2, acts: []act{applying(halved).until(repaired)}}.
			with(app(halved.Name, hosts, 2), member(halved.Name)),
	}
}

func autoscalingTrials() []trial {
	web := &api.Job{Name: "web", Count: new(2), Autoscale: &api.Autoscale{Min: api.Allotment{Count: 2, Size: cores(1)}, Max: api.Allotment{Count: 8, Size: cores(8)}}}
	usage := cores(1)
	report := func(index int) act {
		return asking(func(ctx context.Context, b berth) (api.SampleReceipt, error) {
			return b.ReportUsage(ctx, []api.Sample{{Job: web.Name, Index: index, Usage: usage}})
		}).typed("task", "usage", api.TaskName(web.Name, index), usage.String())
	}
	suggest := act{call: func(ctx context.Context, b berth) error {
		advice, err := b.Advise(ctx, web.Name)
		if err == nil && advice.Suggestion.Best == nil {
			return fmt.Errorf("there is no suggestion: %s", advice.Suggestion)
		}
		return err
	}}
	eager := &api.Pool{Name: api.DefaultPool, Autoscaling: &api.AutoscaleSettings{MinSamples: 1}}
	return []trial{
		submitting("submit an autoscaled job", web),
		quick("report usage", report(0)).with(web),
		quick("suggest a size", suggest.typed("suggest", web.Name)).
			after(report(0), report(1)).with(web).between(applying(eager), applying(scoredBy(wasmScorer))),
	}
}

// provisioningTrials end with a provider in the pool, which releases nothing.
func (t tour) provisioningTrials() []trial {
	flavor := &api.Flavor{Name: "gpu", Size: api.Resources{api.CPU: 8 * api.One, api.GPU: api.One}, Price: new(1.0)}
	pool := &api.Pool{Name: api.DefaultPool, Provisioning: &api.Provisioning{
		Provider: providerName, MaxHosts: new(api.MaxBoughtHosts), Grace: new(api.Never), Spare: []api.Spare{{Count: 2, Size: cores(8)}},
	}}
	needy := &api.Job{Name: "needy", Count: new(1), Size: api.Resources{api.GPU: api.One}}
	pass := asking(func(ctx context.Context, b berth) (*api.PoolExplanation, error) { return b.ExplainPool(ctx, pool.Name) })
	return []trial{
		// The largest fleet is at the limit of what a pool may buy up to.
		prepare(deleting(t.hosts[1]), applying[api.Object](flavor, pool)),
		sweeping("explain a provisioning pass", 3, pass.typed("explain", "pool", pool.Name)),
		submitting("submit a job to a pool that buys", small("one", 1)),
		{name: "buy a host for a job", growth: linear, places: 1, acts: []act{applying(needy).until(allPlaced(needy))}},
		prepare(applying(scoredBy(wasmScorer))),
	}
}

// preemptionTrials leave the fleet full.
func (t tour) preemptionTrials() []trial {
	filler := &api.Job{Name: "filler", Count: new(2 * len(t.hosts)), Size: cores(32), Grace: new(api.Duration(0))}
	urgent := &api.Job{Name: "urgent", Count: new(1), Size: cores(32), Priority: 1}
	return []trial{repeated("preempt a task in a full fleet", 2, func(int) []act {
		return []act{applying(urgent).until(allPlaced(urgent)), deleting(urgent).aside()}
	}).after(applying(filler))}
}

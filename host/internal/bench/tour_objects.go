package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/export"
)

func (t tour) hostTrials() []trial {
	extra, first := &api.Host{Name: "extra", Capacity: cores(32)}, t.hosts[0]
	uncordon := changing(first.Name, api.HostChange{Cordon: new(false)}).aside()
	return []trial{
		repeated("register a host", 0, func(int) []act { return []act{applying(extra), deleting(extra).aside()} }),
		repeated("delete a host", 0, func(int) []act {
			return []act{applying(extra).aside(), deleting(extra).typed("delete", "host", extra.Name)}
		}),
		repeated("cordon a host", 0, func(int) []act {
			return []act{changing(first.Name, api.HostChange{Cordon: new(true)}).typed("cordon", first.Name), uncordon}
		}),
		repeated("resize a host", 0, func(i int) []act {
			size := cores(33 + i)
			return []act{changing(extra.Name, api.HostChange{Resize: size}).typed("resize", extra.Name, size.String())}
		}).with(extra),
		drainTrial(),
	}
}

// drainTrial moves a job from host to host, among some that only it selects.
func drainTrial() trial {
	var hosts []api.Object
	for i := range mostCalls + 1 {
		hosts = append(hosts, &api.Host{Name: fmt.Sprintf("drained-%02d", i), Capacity: api.Resources{"seats": 4 * api.One}})
	}
	job := &api.Job{Name: "seated", Count: new(4), Size: api.Resources{"seats": api.One}}
	return repeated("drain a host of 4 tasks", *job.Count, func(i int) []act {
		name := hosts[i].Ref().Name
		return []act{changing(name, api.HostChange{Drain: true, Grace: new(api.Duration(0))}).typed("drain", name, "--grace=0s", "--wait").until(allPlaced(job))}
	}).with(append(hosts, job)...)
}

func dryRun(given ...api.Object) act {
	return act{input: given, command: []string{"apply", "-f", inputFile, "--dry-run"}, call: func(ctx context.Context, b berth) error {
		return refusal(b.Apply(ctx, given, api.ApplyOptions{DryRun: true}))
	}}
}

func jobTrials() []trial {
	one, ten := small("one", 1), small("ten", 10)
	end := act{call: func(ctx context.Context, b berth) error {
		return b.EndTask(ctx, api.TaskEnd{Job: one.Name, Attempt: 1})
	}}
	return []trial{
		submitting("submit a job", one),
		racingClients(),
		submitting("submit a gang of 10", edited(ten, func(j *api.Job) { j.Gang = true })),
		submitting("submit 10 tasks, one to a host", edited(ten, func(j *api.Job) { j.MaxPerHost, j.Size = 1, api.Resources{api.Memory: api.Mi} })).aboutSome(),
		submitting("submit 10 tasks spread over racks", edited(ten, func(j *api.Job) { j.Spread = &api.Spread{Label: "rack"} })).aboutSome(),
		quick("dry run of a job", dryRun(ten)),
		repeated("scale a job from 1 to 10", 9, func(int) []act {
			return []act{applying(small(ten.Name, 1)).aside(), applying(ten)}
		}).with(ten),
		repeated("replace a job's 10 tasks", 10, func(i int) []act {
			next := edited(ten, func(j *api.Job) { j.Env, j.MaxUnavailable = map[string]string{"VERSION": fmt.Sprint(i)}, 10 })
			return []act{applying(next).until(allPlaced(next))}
		}).with(ten),
		repeated("delete a job of 10", 10, func(int) []act {
			return []act{applying(ten).aside(), deleting(ten).typed("delete", "job", ten.Name)}
		}),
		repeated("end a task", 1, func(int) []act {
			return []act{applying(one).aside(), end.typed("task", "end", one.Name+"/0", "--attempt=1", "--exit-code=0"), deleting(one).aside()}
		}),
		repeated("submit a job, and hear of it by an event", 1, func(int) []act {
			return []act{{call: func(ctx context.Context, b berth) error { return watchPlaced(ctx, b, one) }}, deleting(one).aside()}
		}),
	}
}

// aboutSome is for jobs of which a small fleet has room for only some tasks.
func (t trial) aboutSome() trial {
	t.places /= 2
	return t
}

func watchPlaced(ctx context.Context, service api.Service, job *api.Job) error {
	before, err := service.Pools(ctx, api.Query{})
	if err == nil {
		err = refusal(service.Apply(ctx, []api.Object{job}, api.ApplyOptions{}))
	}
	if err != nil {
		return err
	}
	for event, err := range service.Events(ctx, api.EventQuery{After: &before.Seq, Follow: true}) {
		if err != nil || event.Type == api.EventPlaced && event.Name == job.Name {
			return err
		}
	}
	return errors.New("the events ended")
}

func readEvents(ctx context.Context, b berth) error {
	for _, err := range b.Events(ctx, api.EventQuery{Tail: 100}) {
		if err != nil {
			return err
		}
	}
	return nil
}

func explaining(job *api.Job) act {
	return asking(func(ctx context.Context, b berth) (*api.Explanation, error) { return b.Explain(ctx, job.Ref()) }).typed("explain", "job", job.Name)
}

func (t tour) readTrials() []trial {
	host, job := t.hosts[0].Name, t.jobs[0]
	huge := &api.Job{Name: "huge", Size: cores(1000)}
	token := asking(func(ctx context.Context, b berth) (api.Token, error) {
		return b.CreateToken(ctx, api.TokenRequest{User: "ada", Role: api.RoleUser})
	})
	return []trial{
		quick("get the pools", paging(api.Service.Pools, api.Query{}).typed("get", "pools")),
		quick("get a host", paging(api.Service.Hosts, api.Query{Name: host}).typed("get", "host", host)),
		quick("get a job", paging(api.Service.Jobs, api.Query{Name: job.Name}).typed("get", "job", job.Name)),
		quick("get a job's tasks", paging(api.Service.Tasks, api.Query{Name: job.Name}).typed("get", "tasks", job.Name)),
		quick("get a host's tasks", paging(api.Service.Tasks, api.Query{Host: host}).typed("get", "tasks", "--host", host)),
		quick("get the one pending task", paging(api.Service.Tasks, api.Query{State: api.TaskPending}).typed("get", "tasks", "--state=pending")).with(huge),
		quick("get a page of 100 hosts", paging(api.Service.Hosts, api.Query{After: "host-5", Limit: 100})),
		quick("get the last 100 events", act{call: readEvents}.typed("events", "--tail=100")),
		quick("explain a placed job", explaining(job)),
		quick("explain a host", act{}.typed("explain", "host", host)),
		sweeping("explain a waiting job", 5, explaining(huge)).with(huge),
		sweeping("explain a pool with a queue", 3, act{}.typed("explain", "pool", api.DefaultPool)).with(huge),
		quick("create a token", token.typed("token", "create", "--user=ada", "--role=user")),
		quick("scrape the metrics", act{call: func(ctx context.Context, b berth) error { return b.scrape(ctx) }}),
	}
}

func (t tour) fleetTrials() []trial {
	var relabelled []api.Object
	for _, host := range t.hosts {
		host = host.Clone()
		host.Labels["kernel"], relabelled = "6.12", append(relabelled, host)
	}
	restart := act{call: func(ctx context.Context, b berth) error {
		if err := b.stop(); err != nil {
			return err
		}
		return b.start(ctx)
	}}
	return []trial{
		sweeping("list every host", 1, listing(api.Service.Hosts).typed("get", "hosts")),
		sweeping("list every host as JSON", 1, act{}.typed("get", "hosts", "-o", "json")),
		sweeping("list every host as YAML", 1, act{}.typed("get", "hosts", "-o", "yaml")),
		sweeping("list every job", 1, listing(api.Service.Jobs).typed("get", "jobs")),
		sweeping("list every task", 1, listing(api.Service.Tasks).typed("get", "tasks")),
		sweeping("apply every host again", 1, applying(t.hosts...)),
		sweeping("dry run of every host, relabelled", 1, dryRun(relabelled...)),
		sweeping("relabel every host", 1, applying(relabelled...)),
		sweeping("export", 1, asking(func(ctx context.Context, b berth) (*export.Simulation, error) { return export.Read(ctx, b) }).typed("export")),
		sweeping("back up", 1, asking(func(ctx context.Context, b berth) ([]byte, error) { return b.Backup(ctx) }).typed("backup", "backup")),
		sweeping("restart", 1, restart),
	}
}

// wideJobTrials have a task for each host.
func (t tour) wideJobTrials() []trial {
	wide := &api.Job{Name: "wide", Count: new(len(t.hosts)), Size: cores(1)}
	return []trial{
		submitting("submit a gang of as many tasks as hosts", edited(wide, func(j *api.Job) { j.Gang = true })).inBulk(),
		submitting("submit a task to each host", edited(wide, func(j *api.Job) { j.MaxPerHost, j.Size = 1, nil })).inBulk(),
		submitting("spread as many tasks as hosts over racks", edited(wide, func(j *api.Job) { j.Spread, j.Size = &api.Spread{Label: "rack"}, nil })).inBulk(),
	}
}

// closingTrials leave one host.
func (t tour) closingTrials() []trial {
	hosts := t.hosts[2:]
	return []trial{
		sweeping("delete every job", 1, deleting(t.jobs...)),
		sweeping("delete every host", 1, deleting(hosts...).typed("delete", "-f", inputFile, "--force")),
	}
}

func (t tour) simulationTrials() []trial {
	all := act{input: append(objects(t.hosts), objects(t.jobs)...)}
	policed := act{input: all.input, policy: placementPolicyText}
	return []trial{
		sweeping("simulate the fleet and its jobs", 1, all.typed("simulate", "-f", inputFile, "-o", "json")),
		sweeping("simulate them under a placement policy", 1, policed.typed("simulate", "-f", inputFile, "--policy", policyFolder)),
	}
}

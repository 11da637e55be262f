package dashboard

import (
	"context"

	"github.com/berth-scheduler/berth/host/api"
)

const tasksPerPage = 50

type jobPage struct {
	*api.Job
	// Task is the index that was asked about, if any.
	Task        string
	Explanation *api.Explanation
	State       choice
	Tasks       []*api.Task
	// Start and Next lead to other pages of tasks.
	Start, Next string
}

func gatherJob(ctx context.Context, r request) (*jobPage, error) {
	name := r.query.Get("name")
	if name == "" {
		return nil, api.ErrInvalid.Errorf("the address names no job")
	}
	jobs, err := r.Jobs(ctx, api.Query{Name: name})
	if err != nil {
		return nil, err
	}
	p := &jobPage{Job: jobs.Items[0], Task: r.query.Get("task")}
	subject := api.Ref{Kind: api.KindJob, Name: name}
	if p.Task != "" {
		subject = api.Ref{Kind: api.KindTask, Name: name + "/" + p.Task}
	}
	if p.Explanation, err = r.Explain(ctx, subject); err != nil {
		return nil, err
	}
	// A whole job's first decision stands for the rest, each of which is a click away.
	p.Explanation.Tasks = p.Explanation.Tasks[:min(1, len(p.Explanation.Tasks))]
	return p, p.listTasks(ctx, r)
}

func (p *jobPage) listTasks(ctx context.Context, r request) error {
	p.State = r.choose(choice{Label: "State", Name: "state", Blank: "all", Options: texts(api.TaskStates())}, "")
	after := r.query.Get("after")
	page, err := r.Tasks(ctx, api.Query{Name: p.Name, State: api.TaskState(p.State.Value), After: after, Limit: tasksPerPage})
	if p.Tasks = page.Items; page.Next != "" {
		p.Next = r.linkWith("job", "after", page.Next)
	}
	if after != "" {
		p.Start = r.linkWith("job", "after", "")
	}
	return err
}

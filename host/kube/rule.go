package kube

import (
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

// A group is its job's core.Rule.

func (g *group) Key() string { return g.key }

func (g *group) Obstacle(host string) (cause string, lasting bool) {
	if at := g.next + len(g.trial); at < len(g.tasks) {
		return g.tasks[at].seeker.Obstacle(host)
	}
	return "no pod waits for it", true
}

func (g *group) Version() (version uint64) {
	for _, p := range g.tasks[g.next:] {
		version += p.seeker.Version()
	}
	return version
}

func (g *group) Try(host string) {
	g.trial = append(g.trial, g.term.cluster.Try(g.tasks[g.next+len(g.trial)].Pod, host))
}

func (g *group) Untry() {
	for _, tenant := range g.trial {
		g.term.cluster.Untry(tenant)
	}
	g.trial = nil
}

func (g *group) Suppose(index int, gone bool) { g.term.cluster.Suppose(g.tasks[index].tenant, gone) }

func (g *group) Guard(index int) string {
	p := g.tasks[index]
	if time.Now().Before(p.reprieveEnds) {
		return p.reprieve
	}
	if p.phase == placed {
		// Nothing runs, so nothing is disrupted.
		return ""
	}
	return g.term.cluster.Guard(p.tenant)
}

func (g *group) Changed(task *api.Task) {
	t, p := g.term, g.tasks[task.Index]
	switch {
	case task.State == api.TaskDone:
	case task.State == api.TaskPlaced && task.Index == g.next:
		g.next++
		p.phase, p.tenant = placed, t.cluster.Enter(p.Pod, task.Host)
		delete(t.waiting, g)
		t.enqueue(g)
	case p.tenant == nil || task.Host != p.tenant.Node():
		// A pod cannot move or start again, so the core is told anew where it is.
		t.astray = append(t.astray, g)
		t.post()
	case task.State == api.TaskStopping:
		t.condemn(p, task.Reason)
	}
}

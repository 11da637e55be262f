package core

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
)

// host is a member of a pool's fleet, with the tasks that hold room on it.
type host struct {
	mark
	*placement.Host
	pool *pool
	// tasks is in no order that may steer a decision.
	tasks []*task
	held  *heldHost
	// gained is set while the host is in its queue's list of gains.
	gained bool
	// reported is its part of the pool's allocated total.
	reported     api.Resources
	savedDevices []int
}

func (c *Core) putHost(spec *api.Host, dryRun bool) (Outcome, error) {
	h, change := c.hosts[spec.Name], api.Created
	if h != nil {
		if change = api.Updated; reflect.DeepEqual(h.Spec, spec) {
			return Outcome{Change: api.Unchanged}, nil
		}
		if spec.Pool != h.Spec.Pool && len(h.tasks) > 0 {
			return Outcome{}, api.ErrConflict.Errorf("host %q cannot leave pool %q while it has %s",
				spec.Name, h.Spec.Pool, counted(len(h.tasks), "task"))
		}
	}
	p, err := c.poolFor(spec.Pool)
	if err != nil {
		return Outcome{}, err
	}
	if !p.fleet.CanHold(spec.Capacity) {
		return Outcome{}, api.ErrTooLarge.Errorf("capacity: the hosts of a pool may have at most %d resource names between them", placement.MaxResources)
	}
	if dryRun {
		return Outcome{Change: change}, nil
	}
	if h != nil && h.pool == p {
		p.capacity.Add(h.Spec.Capacity, -1)
		p.capacity.Add(spec.Capacity, 1)
		p.fleet.Update(h.Host, spec)
	} else {
		if h != nil {
			c.removeHost(h)
		}
		h = c.addHost(p, spec)
	}
	c.journal.hosts.changed(h)
	c.announce(change, spec)
	p.gain(h)
	c.fleetChanged(p)
	if h.held != nil {
		c.heldHostChanged(h)
	}
	return Outcome{Change: change}, nil
}

func (c *Core) addHost(p *pool, spec *api.Host) *host {
	h := &host{Host: p.fleet.Add(spec), pool: p}
	if h.Slot == len(p.hosts) {
		p.hosts = append(p.hosts, nil)
	}
	p.hosts[h.Slot], c.hosts[spec.Name] = h, h
	p.capacity.Add(spec.Capacity, 1)
	return h
}

func (c *Core) deleteHost(h *host, force bool) error {
	if len(h.tasks) > 0 && !force {
		return api.ErrConflict.Errorf("host %q has %s: use --force to delete it and queue them again",
			h.Spec.Name, counted(len(h.tasks), "task"))
	}
	reason := fmt.Sprintf("host %s was deleted", h.Spec.Name)
	for _, t := range h.sortedTasks() {
		c.requeueWithGang(t, reason)
	}
	c.removeHost(h)
	c.announce(api.Deleted, h.Spec)
	return nil
}

// removeHost takes out an empty host.
func (c *Core) removeHost(h *host) {
	p := h.pool
	if h.held != nil {
		c.endHold(p, h.held.hold, fmt.Sprintf("host %s left the pool", h.Spec.Name))
	}
	p.fleet.Remove(h.Host)
	p.hosts[h.Slot] = nil
	p.capacity.Add(h.Spec.Capacity, -1)
	delete(c.hosts, h.Spec.Name)
	c.journal.hosts.deleted(h)
	c.fleetChanged(p)
}

func (h *host) admit(t *task) {
	t.host, t.onHost = h, len(h.tasks)
	h.tasks = append(h.tasks, t)
	t.job.countOn(h, 1)
}

func (h *host) dismiss(t *task) {
	last := len(h.tasks) - 1
	h.tasks[t.onHost], h.tasks[last].onHost = h.tasks[last], t.onHost
	h.tasks[last], h.tasks, t.host = nil, h.tasks[:last], nil
	t.job.countOn(h, -1)
}

// sortedTasks returns a copy of the host's tasks, oldest allocation first.
func (h *host) sortedTasks() []*task {
	return slices.SortedFunc(slices.Values(h.tasks), func(a, b *task) int { return cmp.Compare(a.Allocation, b.Allocation) })
}

package core

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// commit warns the victims. Those of a reservation run on until their notice is due.
func (r *raid) commit() {
	c, j := r.core, r.job
	if len(r.victims) > 0 {
		c.emit(api.EventPreempting, j.Spec.Ref(), r.summary())
	}
	for _, v := range r.victims {
		r.condemn(v)
	}
	for _, cl := range r.claims {
		r.hasten(cl)
		c.journal.hosts.changed(cl.host)
		c.unsettle(cl.host)
	}
	j.line.stalled = ""
}

// deadline is when a victim's room is due, and whether it must be warned at once for that.
func (r *raid) deadline(t *task) (killAt api.Time, warn bool) {
	grace := *t.job.Spec.Grace
	if r.bid.reserved {
		grace = t.job.notice()
	}
	soonest := r.core.meta.Now.Add(grace)
	return max(soonest, r.bid.start), soonest >= r.bid.start
}

func (r *raid) condemn(v victim) {
	spec, leader := r.job.Spec, v[0]
	reason := "preempted by job " + spec.Name
	if r.bid.reserved {
		reason = fmt.Sprintf("reservation %s takes back its room for job %s", spec.Reservation, spec.Name)
	}
	killAt, warn := r.deadline(leader)
	for _, t := range v {
		t.setDoomed(false)
		if t.Stop == nil || t.revocable() {
			r.core.condemn(t, record.Stop{Then: record.Preempt, Host: leader.host.Spec.Name, For: spec.Name}, killAt, withSibling(reason, leader, t), warn)
		} else {
			r.core.condemn(t, *t.Stop, killAt, t.Reason, true)
		}
	}
}

// late reports whether a task that is leaving anyway would be gone sooner as the raid's victim.
func (r *raid) late(t *task) bool {
	if t.Stop == nil || t.job.driven {
		return false
	}
	killAt, _ := r.deadline(t)
	return killAt < t.KillAt && (r.bid.reserved || r.bid.outranks(t))
}

// hasten brings forward the deadlines for which a claim would otherwise wait, such as that of a slow drain.
func (r *raid) hasten(cl *claim) {
	h := cl.host
	if !slices.ContainsFunc(h.tasks, r.late) {
		return
	}
	late := slices.DeleteFunc(h.sortedTasks(), func(t *task) bool { return !r.late(t) })
	room := h.future(func(other *claim) bool { return other != cl && r.bid.yields(other) })
	for _, t := range late {
		room.Occupy(t.size, t.Devices)
	}
	for _, t := range slices.Backward(late) {
		if room.FitsOn(r.job.size, cl.Devices) {
			return
		}
		if r.late(t) && !r.spares(t) {
			r.condemn(slices.DeleteFunc(t.unit(), func(member *task) bool { return !r.late(member) }))
		}
		if !r.late(t) {
			room.Vacate(t.size, t.Devices)
		}
	}
}

func (r *raid) summary() string {
	var names []string
	for _, v := range r.victims {
		for _, t := range v {
			names = append(names, api.TaskName(t.Job, t.index))
		}
	}
	return fmt.Sprintf("displacing %s, in the order of %s", someOf(names), r.strategy)
}

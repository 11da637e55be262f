package kube

import (
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// reprieveTime is how long other victims are sought after an eviction has failed.
const reprieveTime = 5 * time.Second

func (t *term) condemn(p *pod, why string) {
	if p.DeleteBy != 0 || p.evicted {
		return
	}
	p.doom, t.doomed[p] = why, struct{}{}
	t.cluster.SetEvicting(p.tenant, p.phase != placed)
	t.post()
}

// evictAll leaves a pod whose binding is under way until that is settled.
func (t *term) evictAll() {
	for p := range t.doomed {
		switch {
		case p.phase == placed:
			t.withdraw(p)
		case p.DeleteBy != 0:
			delete(t.doomed, p)
		case p.phase == bound:
			delete(t.doomed, p)
			t.evict(p)
		}
	}
	t.installAll()
}

func (t *term) evict(p *pod) {
	message := fmt.Sprintf("Evicted from node %s: %s", p.Node, p.doom)
	p.evicted = true
	t.calls.evict(p.Pod, func(err error) {
		switch {
		case err == nil:
			t.calls.event(p.Pod, v1.EventTypeNormal, "Preempted", message)
		case apierrors.IsNotFound(err), p.phase != bound, p.DeleteBy != 0:
		default:
			t.spare(p, err)
		}
	})
}

// spare keeps a pod's room. If its eviction has worked after all, the watch will show that.
func (t *term) spare(p *pod, err error) {
	t.warn("a pod was not evicted", p.Pod, err.Error())
	p.doom, p.evicted = "", false
	p.reprieve, p.reprieveEnds = fmt.Sprintf("pod %s could not be evicted: %v", p.Key(), err), time.Now().Add(reprieveTime)
	if t.cluster.SetEvicting(p.tenant, false); p.index >= 0 {
		t.core.Staying(p.group.name, p.index)
	}
}

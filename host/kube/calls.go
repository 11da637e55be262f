package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/berth-scheduler/berth/host/kube/internal/cluster"
)

// How many calls of each kind are under way at once.
const (
	bindWorkers  = 64
	otherWorkers = 8
)

// maxEvents bounds those that wait. Further ones are dropped.
const maxEvents = 20_000

// calls writes to the API server, for as long as the lease allows, and posts the outcomes.
type calls struct {
	*Scheduler
	lease  *lease
	streak int
	post   func(...func(*term))

	binds, evictions, statuses, events *workqueue.Typed[*call]
	// binding counts the bindings that are under way.
	binding atomic.Int32
	// burst is when there last were many, in Unix nanoseconds.
	burst atomic.Int64
}

type call struct {
	kind    string
	request func() *rest.Request
	// done, if set, runs in a turn.
	done func(error)
}

func newCalls(s *Scheduler, held *lease, streak int, post func(...func(*term))) *calls {
	queue := workqueue.NewTyped[*call]
	return &calls{Scheduler: s, lease: held, streak: streak, post: post, binds: queue(), evictions: queue(), statuses: queue(), events: queue()}
}

// lapsed reports whether another may have led since the term began.
func (c *calls) lapsed() bool {
	_, streak := c.lease.state()
	return streak != c.streak
}

func (c *calls) allowed(now time.Time) bool { return c.timeout(now) > 0 }

// timeout ends each call before the lease can pass to another.
func (c *calls) timeout(now time.Time) time.Duration {
	until, streak := c.lease.state()
	if streak != c.streak {
		return 0
	}
	return min(c.CallTimeout, until.Sub(now))
}

func (c *calls) start(ctx context.Context, workers *sync.WaitGroup) {
	// The client would log each failure that it also returns.
	ctx = logr.NewContext(ctx, logr.Discard())
	for queue, count := range map[*workqueue.Typed[*call]]int{c.binds: bindWorkers, c.evictions: otherWorkers, c.statuses: otherWorkers, c.events: otherWorkers} {
		context.AfterFunc(ctx, queue.ShutDown)
		for range count {
			workers.Go(func() { c.work(ctx, queue) })
		}
	}
}

// work finishes the call that it is making when the context ends, so that its outcome is settled.
func (c *calls) work(ctx context.Context, queue *workqueue.Typed[*call]) {
	for {
		next, closed := queue.Get()
		// An event costs the API server as much as a binding, so in a burst the bindings go first.
		for queue == c.events && c.inBurst() && c.events.Len() < maxEvents/2 && ctx.Err() == nil {
			pause(ctx, tick)
		}
		if closed || ctx.Err() != nil {
			return
		}
		err := c.make(context.WithoutCancel(ctx), next)
		if queue.Done(next); next.done != nil {
			c.post(func(*term) { next.done(err) })
		} else if err != nil {
			c.Logger.Debug("an event was not written", "error", err)
		}
	}
}

// inBurst outlasts the gaps between the turns that feed the bindings.
func (c *calls) inBurst() bool {
	const gap = 5 * tick
	return time.Since(time.Unix(0, c.burst.Load())) < gap
}

// make sends a request once: after a retry, a refusal would not prove that nothing was done.
func (c *calls) make(ctx context.Context, next *call) error {
	start := time.Now()
	timeout := c.timeout(start)
	if timeout <= 0 {
		return errLapsed
	}
	err := next.request().Timeout(timeout).MaxRetries(0).Do(ctx).Error()
	c.metrics.callTime.WithLabelValues(next.kind).Observe(time.Since(start).Seconds())
	c.metrics.calls.WithLabelValues(next.kind, outcomeOf(err)).Inc()
	return err
}

// refused reports whether the API server has surely not done something, and would answer the same again.
func refused(err error) bool {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || outdated(err) {
		return false
	}
	code := status.ErrStatus.Code
	return code/100 == 4 && code != http.StatusRequestTimeout && code != http.StatusTooManyRequests
}

// outdated reports whether a write was for a version that the pod has no more.
func outdated(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

func about(request *rest.Request, p *cluster.Pod, subresource string) *rest.Request {
	return request.Namespace(p.Namespace).Resource("pods").Name(p.Name).SubResource(subresource)
}

func (c *calls) bind(p *cluster.Pod, node string, done func(error)) {
	if c.binding.Add(1) >= bindWorkers/2 {
		c.burst.Store(time.Now().UnixNano())
	}
	c.binds.Add(&call{bindingCall, func() *rest.Request {
		return about(c.writer.CoreV1().RESTClient().Post(), p, "binding").Body(&v1.Binding{
			ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name, UID: p.UID, ResourceVersion: p.Version},
			Target:     v1.ObjectReference{Kind: "Node", Name: node},
		})
	}, func(err error) {
		c.binding.Add(-1)
		done(err)
	}})
}

// evict has the API server check the disruption budgets, and give the pod its own grace.
func (c *calls) evict(p *cluster.Pod, done func(error)) {
	c.evictions.Add(&call{evictionCall, func() *rest.Request {
		return about(c.writer.PolicyV1().RESTClient().Post().AbsPath("/api/v1"), p, "eviction").Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: p.Namespace, Name: p.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &p.UID}},
		})
	}, done})
}

// statusPatch is a strategic merge patch, in which null removes a field.
type statusPatch struct {
	Metadata struct {
		Version string `json:"resourceVersion"`
	} `json:"metadata"`
	Status struct {
		Nominated  *string           `json:"nominatedNodeName"`
		Conditions []v1.PodCondition `json:"conditions"`
	} `json:"status"`
}

func (c *calls) setStatus(p *cluster.Pod, status cluster.Status, done func(error)) {
	var patch statusPatch
	patch.Metadata.Version = p.Version
	if status.Nominated != "" {
		patch.Status.Nominated = &status.Nominated
	}
	patch.Status.Conditions = []v1.PodCondition{{
		Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: status.Reason, Message: status.Message,
		LastTransitionTime: metav1.NewTime(p.Created.Std()),
	}}
	c.statuses.Add(&call{statusCall, func() *rest.Request {
		body, _ := json.Marshal(patch) // It holds only text and times.
		return about(c.writer.CoreV1().RESTClient().Patch(types.StrategicMergePatchType), p, "status").Body(body)
	}, done})
}

func (c *calls) event(p *cluster.Pod, kind, reason, message string) {
	if c.events.Len() >= maxEvents {
		c.metrics.calls.WithLabelValues(eventCall, outcomeDropped).Inc()
		return
	}
	now := metav1.Now()
	event := &v1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: fmt.Sprintf("%s.%x", p.UID, now.UnixNano())},
		InvolvedObject: v1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: p.Namespace, Name: p.Name, UID: p.UID},
		Type:           kind, Reason: reason, Message: message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: v1.EventSource{Component: c.Name}, ReportingController: c.Name, ReportingInstance: c.identity,
	}
	c.events.Add(&call{kind: eventCall, request: func() *rest.Request {
		return c.writer.CoreV1().RESTClient().Post().Namespace(event.InvolvedObject.Namespace).Resource("events").Body(event)
	}})
}

package cluster

import (
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

type budget struct {
	pods    labels.Selector
	allowed int
}

// SetBudget adds or changes a disruption budget, or with nil removes it.
func (c *Cluster) SetBudget(namespace, name string, given *policyv1.PodDisruptionBudget) {
	if delete(c.budgets[namespace], name); len(c.budgets[namespace]) == 0 {
		delete(c.budgets, namespace)
	}
	if given == nil {
		return
	}
	// The API server, too, passes over a budget whose selector cannot be parsed.
	if pods, err := metav1.LabelSelectorAsSelector(given.Spec.Selector); err == nil {
		if c.budgets[namespace] == nil {
			c.budgets[namespace] = map[string]budget{}
		}
		c.budgets[namespace][name] = budget{pods, int(given.Status.DisruptionsAllowed)}
	}
}

// SetEvicting says whether a tenant's eviction has been decided. Its budgets do not show that yet.
func (c *Cluster) SetEvicting(t *Tenant, evicting bool) {
	t.evicting = evicting
	c.noteDisplaced(t)
}

func (c *Cluster) noteDisplaced(t *Tenant) {
	if delete(c.displaced, t); t.Pod.DeleteBy == 0 && (t.gone || t.evicting) {
		c.displaced[t] = struct{}{}
	}
}

// Guard says why a tenant may not be evicted besides those that are supposed gone, if it may not.
func (c *Cluster) Guard(t *Tenant) (cause string) {
	p := t.Pod
	if p.Fixture || p.Priority >= criticalPriority {
		return fmt.Sprintf("pod %s is part of its node or of the system", p.Key())
	}
	for name, b := range c.budgets[p.Namespace] {
		if b.pods.Matches(labels.Set(p.Labels)) && c.spent(b, p.Namespace) >= b.allowed {
			cause = max(cause, fmt.Sprintf("the disruption budget %s/%s spares pod %s", p.Namespace, name, p.Name))
		}
	}
	return cause
}

func (c *Cluster) spent(b budget, namespace string) (n int) {
	for t := range c.displaced {
		if t.Pod.Namespace == namespace && b.pods.Matches(labels.Set(t.Pod.Labels)) {
			n++
		}
	}
	return n
}

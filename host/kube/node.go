package kube

import (
	"maps"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/kube/internal/cluster"
)

// setNode takes in a node, or nil for one that is gone.
func (t *term) setNode(name string, node *cluster.Node) {
	old := t.cluster.Node(name)
	if node == old || node != nil && node.Equal(old) {
		return
	}
	if node != nil {
		if err := t.core.MirrorHost(hostOf(node)); err != nil {
			t.Logger.Error("a node cannot be used", "node", name, "error", err)
			node = nil
		}
	}
	resized := old == nil || node == nil || !maps.Equal(old.Capacity, node.Capacity)
	for _, tenant := range t.cluster.Tenants(name) {
		p := t.pods[tenant.Pod.Key()]
		if resized || p.phase == placed {
			t.dissolve(p.group)
		}
		if node == nil && p.phase == sent {
			t.doubt(p, "its node was deleted")
		}
	}
	if t.cluster.SetNode(name, node); node == nil {
		t.dropHost(name)
	}
}

func (t *term) dropHost(name string) {
	// The only refusal is for a host that is not there.
	_ = t.core.AsDriver(nil, func() error { return t.core.Delete(api.Ref{Kind: api.KindHost, Name: name}, true) })
}

package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/plane"
)

func TestKubeSchedulesAndKeepsItsFolderToItself(t *testing.T) {
	t.Parallel()
	plane.Require(t)
	s, ctx := newSite(t), t.Context()
	p, err := plane.Start(ctx, "../deploy/kubernetes/rbac.yaml")
	require.NoError(t, err)
	defer p.Stop()
	_, err = p.Client.CoreV1().Nodes().Create(ctx, plane.Node("a", "cpu=1"), metav1.CreateOptions{})
	require.NoError(t, err)
	for _, name := range []string{"first", "second"} {
		_, err = p.Client.CoreV1().Pods("default").Create(ctx, plane.Pod(name, "berth", "cpu=1"), metav1.CreateOptions{})
		require.NoError(t, err)
	}
	const secret = "only-for-prometheus"
	const past = "{kind: Reservation, name: past, arrival: 2001-01-01T00:00:00Z, deadline: 2001-01-02T00:00:00Z, stages: [{count: 1, size: {cpu: 1}, duration: 1h}]}"
	berth, err := p.Run(binary, "kube", "--kubeconfig", p.Kubeconfig(plane.Berth), "--data", s.data, "--listen", "127.0.0.1:0",
		"--metrics-token-file", s.write("secret", secret+"\n"), "-f", s.write("past.yaml", past))
	require.NoError(t, err)
	defer berth.Kill()
	require.Eventually(t, func() bool { return s.read("data/server.url") != "" || berth.Err() != nil }, patience, poll)
	require.NoError(t, berth.Err())
	assert.Contains(t, berth.Output(), "not in the future")

	get := func(path, token string) answer {
		return (&cluster{site: &site{t: t, token: token}}).get(s.read("data/server.url") + path)
	}
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		metrics := get("/metrics", secret).body
		assert.Contains(t, metrics, "\nberth_kube_pod_wait_seconds_count 1\n")
		assert.Contains(t, metrics, "\nberth_kube_pending_pods{reason=\"Unschedulable\"} 1\n")
	}, patience, poll)
	assert.Equal(t, http.StatusUnauthorized, get("/v1/jobs", secret).status)
	assert.Equal(t, http.StatusUnauthorized, get("/metrics", secret+"x").status)
	assert.Contains(t, s.berth("explain", "job", "default.second"), "not enough free cpu")
	berth.Kill()

	output, status := s.run("serve")
	assert.Equal(t, 1, status)
	assert.Contains(t, output, "holds copies of the nodes and pods of Kubernetes")
	output, status = s.run("serve", "--metrics-token-file", s.write("short", "guess"))
	assert.Equal(t, 1, status)
	assert.Contains(t, output, "at least 16 characters")
}

package plane

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"

	"k8s.io/client-go/kubernetes"
)

// Scheduler is a kube-scheduler.
type Scheduler struct {
	*Process
	client *kubernetes.Clientset
}

// The percentages of nodes that a Scheduler scores.
const (
	DefaultSample = 0
	EveryNode     = 100
)

// StartScheduler runs kube-scheduler with no election and no limit on its rate.
func (p *Plane) StartScheduler(percentToScore int) (*Scheduler, error) {
	settings := p.Path("kube-scheduler.yaml")
	if err := os.WriteFile(settings, fmt.Appendf(nil, `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 10000, burst: 10000}
leaderElection: {leaderElect: false}
percentageOfNodesToScore: %d
`, p.Kubeconfig(Admin), percentToScore), 0o600); err != nil {
		return nil, err
	}
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	config, err := p.Config(Admin)
	if err != nil {
		return nil, err
	}
	s := &Scheduler{}
	config.Host, config.BearerToken = "https://127.0.0.1:"+ports[0], ""
	if s.client, err = kubernetes.NewForConfig(config); err != nil {
		return nil, err
	}
	s.Process, err = p.Run("kube-scheduler", append(p.servingFlags(ports[0]), "--config="+settings, "--authorization-always-allow-paths=/metrics")...)
	return s, err
}

// Effort is what a Scheduler has done since its start.
type Effort struct {
	Decisions int
	// Algorithm is the time from taking a pod until its node is chosen, and CPU that of the whole process.
	Algorithm, CPU time.Duration
}

// Effort reads the scheduler's own metrics.
func (s *Scheduler) Effort(ctx context.Context) (Effort, error) {
	metrics, err := s.client.RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return Effort{}, fmt.Errorf("kube-scheduler's metrics: %w", err)
	}
	const algorithm = "scheduler_scheduling_algorithm_duration_seconds"
	var values [3]float64
	for i, name := range []string{algorithm + "_count", algorithm + "_sum", "process_cpu_seconds_total"} {
		sample := regexp.MustCompile(`(?m)^` + name + ` (.+)$`).FindSubmatch(metrics)
		if sample == nil {
			return Effort{}, fmt.Errorf("kube-scheduler has no metric %s", name)
		}
		if values[i], err = strconv.ParseFloat(string(sample[1]), 64); err != nil {
			return Effort{}, fmt.Errorf("kube-scheduler's %s: %w", name, err)
		}
	}
	const second = float64(time.Second)
	return Effort{int(values[0]), time.Duration(values[1] * second), time.Duration(values[2] * second)}, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/berth-scheduler/berth/host/kube/internal/plane"
)

const (
	// workers is how many calls the benchmark itself makes at once.
	workers  = 64
	patience = 3 * time.Minute
)

// The policies ask Rego about every pod, and about every kind of pod on every kind of node.
const (
	admissionPolicy = `package berth.admission
deny contains "a pod may have at most 64 cores" if { input.kind == "Job"; input.object.size.cpu > 64 }
deny contains "a pod needs a team" if { input.kind == "Job"; not input.object.labels.team }
`
	placementPolicy = `package berth.placement
deny contains "the node is another team's" if input.host.labels.reserved != input.job.labels.team
`
)

type bench struct {
	*plane.Plane
	pods, nodes, rounds int
	starts              int
}

// figures are pods a second, and milliseconds of CPU for each.
type figures struct{ rate, cpu float64 }

func nodeName(i int) string { return fmt.Sprintf("node-%04d", i) }

// grow adds nodes of four sizes.
func (b *bench) grow(ctx context.Context, nodes int) error {
	first := b.nodes
	b.nodes = nodes
	return plane.Each(nodes-first, workers, func(i int) error {
		cores := 16 << (i % 4)
		node := plane.Node(nodeName(first+i), fmt.Sprintf("cpu=%d,memory=%dGi", cores, 4*cores))
		_, err := b.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
		return err
	})
}

// startBerth gives each start a store of its own, but the modules that earlier ones compiled.
func (b *bench) startBerth() (*plane.Process, error) {
	b.starts++
	data, policies := b.Path(fmt.Sprint("data-", b.starts)), b.Path("policies")
	err := errors.Join(
		os.MkdirAll(policies, 0o700), os.MkdirAll(data, 0o700),
		os.WriteFile(filepath.Join(policies, "admission.rego"), []byte(admissionPolicy), 0o600),
		os.WriteFile(filepath.Join(policies, "placement.rego"), []byte(placementPolicy), 0o600),
	)
	if b.starts > 1 {
		err = errors.Join(err, os.Rename(b.Path(fmt.Sprint("data-", b.starts-1, "/cache")), filepath.Join(data, "cache")))
	}
	// The last one was killed, and would keep the Lease for a while.
	err = errors.Join(err, b.Client.CoordinationV1().Leases("kube-system").DeleteCollection(context.Background(),
		metav1.DeleteOptions{}, metav1.ListOptions{FieldSelector: "metadata.name=berth"}))
	if err != nil {
		return nil, err
	}
	return b.Run("bin/berth", "kube", "--kubeconfig", b.Kubeconfig(plane.Berth), "--data", data, "--listen", "127.0.0.1:0",
		"--policy", policies, "--strategy", "scorer=bin/plugins/pack.wasm")
}

// measure counts all the CPU that a scheduler uses until it has written its events and is
// idle, less that of a run with one pod. A first such run fills the caches.
func (b *bench) measure(ctx context.Context, name string, start func() (*plane.Process, error)) (f figures, err error) {
	var used, before time.Duration
	for _, pods := range []int{1, 1, b.pods} {
		before = used
		if f.rate, used, err = b.schedule(ctx, name, pods, start); err != nil {
			return f, fmt.Errorf("%s: %w", name, err)
		}
	}
	f.cpu = (used - before).Seconds() * 1000 / float64(b.pods)
	return f, nil
}

func (b *bench) schedule(ctx context.Context, name string, pods int, start func() (*plane.Process, error)) (rate float64, cpu time.Duration, err error) {
	bindings, err := b.submit(ctx, name, pods)
	if err != nil {
		return 0, 0, err
	}
	defer bindings.Stop()
	scheduler, err := start()
	if err != nil {
		return 0, 0, err
	}
	if rate, err = timeBindings(bindings, pods); err == nil {
		err = awaitIdle(ctx, scheduler)
	}
	err = errors.Join(err, scheduler.Err())
	cpu = scheduler.Kill()
	bindings.Stop()
	return rate, cpu, errors.Join(err, b.DeletePods(ctx, metav1.NamespaceDefault))
}

// ceiling is what the API server takes from a client that decides nothing and writes no events.
func (b *bench) ceiling(ctx context.Context) (f figures, err error) {
	bindings, err := b.submit(ctx, "nobody", b.pods)
	if err != nil {
		return f, err
	}
	defer bindings.Stop()
	done := make(chan error, 1)
	go func() {
		done <- plane.Each(b.pods, workers, func(i int) error {
			return b.Client.CoreV1().Pods(metav1.NamespaceDefault).Bind(ctx, &v1.Binding{
				ObjectMeta: metav1.ObjectMeta{Name: podName(i)}, Target: v1.ObjectReference{Name: nodeName(i % b.nodes)},
			}, metav1.CreateOptions{})
		})
	}()
	f.rate, err = timeBindings(bindings, b.pods)
	bindings.Stop()
	return f, errors.Join(err, <-done, b.DeletePods(ctx, metav1.NamespaceDefault))
}

func podName(i int) string { return fmt.Sprintf("pod-%04d", i) }

// submit creates pods of 25 shapes, and watches for their bindings.
func (b *bench) submit(ctx context.Context, scheduler string, count int) (watch.Interface, error) {
	pods := b.Client.CoreV1().Pods(metav1.NamespaceDefault)
	err := plane.Each(count, workers, func(i int) error {
		pod := plane.Pod(podName(i), scheduler, fmt.Sprintf("cpu=%dm,memory=%dMi", 250*(1+i%5), 512*(1+i/5%5)))
		pod.Labels["team"] = "bench"
		_, err := pods.Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
	if err != nil {
		return nil, err
	}
	list, err := pods.List(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return nil, err
	}
	return watchtools.NewRetryWatcherWithContext(ctx, list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
}

// timeBindings leaves out the first tenth, and so the scheduler's start.
func timeBindings(changes watch.Interface, pods int) (perSecond float64, err error) {
	var start time.Time
	bound := map[string]bool{}
	for timeout := time.After(patience); len(bound) < pods; {
		select {
		case <-timeout:
			return 0, fmt.Errorf("only %d of %d pods were bound in %s", len(bound), pods, patience)
		case change := <-changes.ResultChan():
			pod, ok := change.Object.(*v1.Pod)
			if !ok {
				return 0, fmt.Errorf("the watch ended: %v", change.Object)
			}
			if pod.Spec.NodeName != "" {
				bound[pod.Name] = true
			}
			if start.IsZero() && len(bound) >= pods/10 {
				start = time.Now()
			}
		}
	}
	return float64(pods-pods/10) / time.Since(start).Seconds(), nil
}

func awaitIdle(ctx context.Context, scheduler *plane.Process) error {
	const interval, idleShare = 500 * time.Millisecond, 2
	p, err := process.NewProcessWithContext(ctx, int32(scheduler.Process.Pid))
	for percent := 100.0; err == nil && percent > idleShare; {
		percent, err = p.PercentWithContext(ctx, interval)
	}
	return err
}

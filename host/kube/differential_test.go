package kube_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/host/kube"
	"github.com/berth-scheduler/berth/internal/plane"
)

var (
	firstSeed = flag.Uint64("kube.seed", 1, "the seed of the differential test's first cluster")
	clusters  = flag.Uint64("kube.clusters", 3, "how many clusters the differential test tries")
)

const (
	nodesPerCluster = 7
	podsPerCluster  = 50
	zone            = v1.LabelTopologyZone
	driver          = "disks.example.com"
)

// Each pod is put to Berth, and then in its place to kube-scheduler, where it stays.
func TestBerthAgreesWithKubeScheduler(t *testing.T) {
	w := newWorld(t)
	w.furnish()
	w.start(setup{})
	scheduler, err := w.StartScheduler(plane.DefaultSample)
	require.NoError(t, err)
	defer scheduler.Kill()

	bound, waits := 0, ""
	for seed := *firstSeed; seed < *firstSeed+*clusters; seed++ {
		d := dice{rand.New(rand.NewPCG(seed, 0))}
		w.populate(d, seed)
		for i := range podsPerCluster {
			pod := d.pod(fmt.Sprintf("seed%d-%d", seed, i))
			if node, wait := w.compare(pod); node == "" {
				waits += wait
			} else if bound++; d.chance(15) {
				require.NoError(t, w.api.Pods(pod.Namespace).Delete(w.ctx, pod.Name, metav1.DeleteOptions{}))
			}
		}
		w.clear()
	}
	total := int(*clusters) * podsPerCluster
	t.Logf("%d of %d pods were bound", bound, total)
	assert.InDelta(t, total/2, bound, float64(total)/3, "the pods are too easy or too hard to show much")
	for _, cause := range []string{
		"not enough free", "untolerated taint", "cordoned", "node affinity", "host port", "pod affinity", "pod anti-affinity",
		"another pod's anti-affinity", "topology spread", "out of reach of volume",
	} {
		assert.Contains(t, waits, cause, "no pod met this rule")
	}
}

func (w *world) decide(pod *v1.Pod, mayWait bool) (node, wait string) {
	pods := w.api.Pods(pod.Namespace)
	w.ok(pods.Create(w.ctx, pod, create))
	w.until(func() (bool, any) {
		now, err := pods.Get(w.ctx, pod.Name, metav1.GetOptions{})
		require.NoError(w, err)
		node, wait = now.Spec.NodeName, waitOf(now)
		return node != "" || mayWait && wait != "", wait + "\n" + pod.String()
	})
	return node, wait
}

// compare pins the pod to Berth's node by a resource that only that node has, which touches no other rule.
func (w *world) compare(pod *v1.Pod) (node, wait string) {
	ours, pods := pod.DeepCopy(), w.api.Pods(pod.Namespace)
	ours.Name, ours.Spec.SchedulerName = pod.Name+"-berth", kube.DefaultName
	node, wait = w.decide(ours, true)
	require.NoError(w, pods.Delete(w.ctx, ours.Name, atOnce))
	if node != "" {
		pod.Spec.Containers = append(pod.Spec.Containers, plane.Container("pin", "pin.example.com/"+node+"=1"))
		w.decide(pod, false)
		return node, ""
	}
	theirs, _ := w.decide(pod, true)
	require.Empty(w, theirs, "kube-scheduler bound a pod of which Berth says %q:\n%s", wait, pod)
	require.NoError(w, pods.Delete(w.ctx, pod.Name, atOnce))
	return "", wait
}

func claiming(claim string) trait {
	return func(p *v1.Pod) {
		p.Spec.Volumes = append(p.Spec.Volumes, v1.Volume{Name: fmt.Sprint("v", len(p.Spec.Volumes)), VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim},
		}})
	}
}

// volume makes a volume and a claim of one name, bound as their controller would leave them.
func (w *world) volume(name string, change func(*v1.PersistentVolume)) {
	size := plane.Resources("storage=1Gi")
	pv := &v1.PersistentVolume{ObjectMeta: named(name), Spec: v1.PersistentVolumeSpec{
		Capacity: size, AccessModes: []v1.PersistentVolumeAccessMode{v1.ReadWriteMany},
		PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
	}}
	if change != nil {
		change(pv)
	}
	w.ok(w.api.PersistentVolumes().Create(w.ctx, pv, create))
	w.ok(w.api.PersistentVolumeClaims("default").Create(w.ctx, &v1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{volume.AnnBindCompleted: "yes"}},
		Spec:       v1.PersistentVolumeClaimSpec{VolumeName: name, AccessModes: pv.Spec.AccessModes, Resources: v1.VolumeResourceRequirements{Requests: size}},
	}, create))
	w.Cleanup(func() {
		assert.NoError(w, w.api.PersistentVolumeClaims("default").Delete(w.ctx, name, atOnce))
		assert.NoError(w, w.api.PersistentVolumes().Delete(w.ctx, name, atOnce))
	})
}

// furnish makes what all the clusters share.
func (w *world) furnish() {
	w.volume("anywhere", nil)
	w.volume("single", func(pv *v1.PersistentVolume) { pv.Spec.AccessModes[0] = v1.ReadWriteOncePod })
	w.volume("labelled", func(pv *v1.PersistentVolume) { pv.Labels = map[string]string{zone: "x__y"} })
	for name, where := range map[string][2]string{"zonal": {zone, "z"}, "local": {v1.LabelHostname, "n1"}} {
		w.volume(name, func(pv *v1.PersistentVolume) {
			pv.Spec.NodeAffinity = &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
				MatchExpressions: []v1.NodeSelectorRequirement{{Key: where[0], Operator: v1.NodeSelectorOpIn, Values: where[1:]}},
			}}}}
		})
	}
	for i := range nodesPerCluster {
		w.ok(w.Client.StorageV1().CSINodes().Create(w.ctx, &storagev1.CSINode{ObjectMeta: named(fmt.Sprint("n", i)), Spec: storagev1.CSINodeSpec{
			Drivers: []storagev1.CSINodeDriver{{Name: driver, NodeID: "id", Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(1 + i%2))}}},
		}}, create))
	}
	w.ok(w.Client.NodeV1().RuntimeClasses().Create(w.ctx,
		&nodev1.RuntimeClass{ObjectMeta: named("heavy"), Handler: "heavy", Overhead: &nodev1.Overhead{PodFixed: plane.Resources("cpu=1500m")}}, create))
	w.Cleanup(func() {
		assert.NoError(w, w.Client.StorageV1().CSINodes().DeleteCollection(w.ctx, atOnce, all))
		assert.NoError(w, w.Client.NodeV1().RuntimeClasses().Delete(w.ctx, "heavy", atOnce))
	})
}

// populate returns once both schedulers have seen all of a new cluster.
func (w *world) populate(d dice, seed uint64) {
	mark := fmt.Sprint(seed)
	for i := range nodesPerCluster {
		node := d.node(fmt.Sprint("n", i))
		if i == nodesPerCluster-1 {
			node.Labels["last-of"] = mark
		}
		w.ok(w.api.Nodes().Create(w.ctx, node, create))
	}
	w.pod("shrinking", "cpu=1", on("n0"))
	w.patch("shrinking", `{"status": {"containerStatuses": [{"name": "main", "resources": {"requests": {"cpu": "3"}}}]}}`, "status")
	for _, scheduler := range []string{kube.DefaultName, v1.DefaultSchedulerName} {
		pod := plane.Pod(scheduler, scheduler, "")
		pod.Spec.NodeSelector, pod.Spec.Tolerations = map[string]string{"last-of": mark}, []v1.Toleration{{Operator: v1.TolerationOpExists}}
		w.decide(pod, false)
	}
}

type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// some draws one or more, with a chance, or else none.
func some[T any](d dice, percent int, draw func() T) (drawn []T) {
	for ; d.chance(percent) && len(drawn) < 2; percent = 25 {
		drawn = append(drawn, draw())
	}
	return drawn
}

func (d dice) node(name string) *v1.Node {
	node := plane.Node(name, fmt.Sprintf("cpu=%s,memory=%s,pods=%s,nvidia.com/gpu=%s,example.com/licence=%s,ephemeral-storage=10G,pin.example.com/%s=1000",
		pick(d, "4", "7500m", "12"), pick(d, "6Gi", "16G"), pick(d, "3", "110", "110"), pick(d, "0", "0", "4"), pick(d, "0", "2"), name))
	for _, label := range [][]string{{zone, "x", "y", "z"}, {"rack", "1", "2", "3"}, {"disk", "ssd", "hdd", ""}} {
		if d.chance(85) {
			node.Labels[label[0]] = pick(d, label[1:]...)
		}
	}
	node.Spec.Unschedulable = d.chance(15)
	if d.chance(35) {
		node.Spec.Taints = []v1.Taint{{
			Key: "only", Value: pick(d, "a", "b"), Effect: pick(d, v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute, v1.TaintEffectPreferNoSchedule),
		}}
	}
	return node
}

func (d dice) pod(name string) *v1.Pod {
	pod := plane.Pod(name, v1.DefaultSchedulerName, "")
	pod.Namespace = pick(d, "default", "default", "default", "other")
	pod.Labels = map[string]string{"app": pick(d, "a", "b", "c"), "release": pick(d, "1", "2")}
	spec := &pod.Spec
	d.size(spec)
	if d.chance(15) {
		spec.NodeSelector = map[string]string{"disk": pick(d, "ssd", "hdd", "")}
	}
	spec.Tolerations = some(d, 35, d.toleration)
	spec.Affinity = &v1.Affinity{
		PodAffinity:     &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(d, 25, d.podTerm)},
		PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: some(d, 20, d.podTerm)},
	}
	if terms := some(d, 25, d.nodeTerm); terms != nil {
		spec.Affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: terms}}
	}
	for _, topology := range []string{zone, "rack", v1.LabelHostname} {
		if d.chance(18) {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, d.spread(topology))
		}
	}
	if pod.Namespace == "default" {
		for _, claim := range some(d, 25, func() string {
			return pick(d, strings.Fields("anywhere single labelled zonal zonal local local missing")...)
		}) {
			claiming(claim)(pod)
		}
	}
	return pod
}

func (d dice) size(spec *v1.PodSpec) {
	container := func(name string) v1.Container {
		c := plane.Container(name, pick(d, "", "cpu=100m", "cpu=500m", "cpu=1", "cpu=2500m")+pick(d, "", "", ",memory=1Gi", ",memory=3G")+
			pick(d, "", "", "", "", "", "", ",nvidia.com/gpu=2", ",example.com/licence=1", ",ephemeral-storage=6G"))
		if d.chance(25) && name != "second" {
			c.Ports = []v1.ContainerPort{{
				ContainerPort: 80, HostPort: 80, Protocol: pick(d, v1.ProtocolTCP, v1.ProtocolTCP, v1.ProtocolUDP), HostIP: pick(d, "", "0.0.0.0", "192.0.2.1", "192.0.2.2"),
			}}
		}
		return c
	}
	spec.Containers = []v1.Container{container("main")}
	if d.chance(15) {
		spec.Containers = append(spec.Containers, container("second"))
	}
	for i := 0; d.chance(25); i++ {
		init := container(fmt.Sprint("init", i))
		if d.chance(50) {
			init.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
		}
		spec.InitContainers = append(spec.InitContainers, init)
	}
	if d.chance(10) && len(spec.Containers)+len(spec.InitContainers) == 1 {
		spec.Resources = &v1.ResourceRequirements{Requests: plane.Resources("cpu=3")}
	}
	if d.chance(10) {
		spec.RuntimeClassName = new("heavy")
	}
}

func (d dice) toleration() v1.Toleration {
	return pick(d,
		v1.Toleration{Operator: v1.TolerationOpExists},
		v1.Toleration{Key: "only", Value: "a"},
		v1.Toleration{Key: "only", Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoSchedule},
		v1.Toleration{Key: v1.TaintNodeUnschedulable, Operator: v1.TolerationOpExists},
	)
}

func (d dice) nodeTerm() v1.NodeSelectorTerm {
	type need = v1.NodeSelectorRequirement
	if d.chance(15) {
		return v1.NodeSelectorTerm{MatchFields: []need{{Key: "metadata.name", Operator: pick(d, v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn), Values: []string{"n2"}}}}
	}
	return v1.NodeSelectorTerm{MatchExpressions: some(d, 95, func() need {
		return pick(d,
			need{Key: zone, Operator: pick(d, v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn), Values: []string{"x", pick(d, "y", "z")}},
			need{Key: "disk", Operator: pick(d, v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist)},
			need{Key: "rack", Operator: pick(d, v1.NodeSelectorOpGt, v1.NodeSelectorOpLt), Values: []string{"2"}},
		)
	})}
}

func (d dice) selector() *metav1.LabelSelector {
	if d.chance(80) {
		return selecting(pick(d, "a", "b", "c"))
	}
	return pick(d, nil, &metav1.LabelSelector{}, &metav1.LabelSelector{
		MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "app", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"a"}}},
	})
}

func (d dice) podTerm() v1.PodAffinityTerm {
	term := v1.PodAffinityTerm{LabelSelector: d.selector(), TopologyKey: pick(d, zone, "rack", v1.LabelHostname)}
	if d.chance(15) {
		term.Namespaces = []string{pick(d, "default", "other")}
	}
	if d.chance(20) {
		term.NamespaceSelector = pick(d, &metav1.LabelSelector{}, &metav1.LabelSelector{MatchLabels: map[string]string{"team": "b"}})
	}
	if term.LabelSelector != nil && d.chance(15) {
		*pick(d, &term.MatchLabelKeys, &term.MismatchLabelKeys) = []string{"release"}
	}
	return term
}

func (d dice) spread(topology string) v1.TopologySpreadConstraint {
	policy := func() *v1.NodeInclusionPolicy {
		return pick(d, nil, new(v1.NodeInclusionPolicyHonor), new(v1.NodeInclusionPolicyIgnore))
	}
	spread := v1.TopologySpreadConstraint{
		TopologyKey: topology, MaxSkew: pick[int32](d, 1, 1, 1, 2), WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: d.selector(),
		NodeAffinityPolicy: policy(), NodeTaintsPolicy: policy(),
	}
	if d.chance(10) {
		spread.WhenUnsatisfiable = v1.ScheduleAnyway
	} else if d.chance(25) {
		spread.MinDomains = new(pick[int32](d, 2, 3, 4))
	}
	if spread.LabelSelector != nil && d.chance(20) {
		spread.MatchLabelKeys = []string{"release"}
	}
	return spread
}

package kube_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/importer"
	"github.com/berth-scheduler/berth/host/kube"
)

func importText(texts ...string) (importer.Trace, error) {
	var inputs []importer.Input
	for i, text := range texts {
		inputs = append(inputs, importer.Input{Name: fmt.Sprint("file-", i), Reader: strings.NewReader(text)})
	}
	return kube.Import(inputs)
}

const smallCluster = `kind: Node
metadata: {name: a, labels: {zone: x}}
spec: {taints: [{key: gpu, effect: NoSchedule}]}
status: {allocatable: {cpu: 8, nvidia.com/gpu: 2, pods: 110}}
---
kind: Pod
metadata: {name: web, labels: {berth/gang: g, berth/gang-size: "1", berth/duration: 1h}}
spec:
  nodeSelector: {zone: x}
  tolerations: [{operator: Exists}]
  containers: [{resources: {requests: {cpu: 500m, memory: 1Gi}}, ports: [{hostPort: 80}]}]
  affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}}]}}
  topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, matchLabelKeys: [berth/gang]}]
`

func TestImportLosesNoDocument(t *testing.T) {
	for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
		trace, err := importText(strings.ReplaceAll(smallCluster, "\n", lineEnd))
		require.NoError(t, err)
		assert.Len(t, trace.Entries, 2, "%q", lineEnd)
	}
	for _, nothing := range []string{"", "---\n# a comment\n"} {
		_, err := importText(smallCluster, nothing)
		assert.ErrorContains(t, err, "file-1: the input holds no objects")
	}
	_, err := importText(smallCluster, `{"kind": "List", "items": []}`)
	assert.NoError(t, err)
}

// FuzzImport sees that any text is refused, or gives objects that can all be applied.
func FuzzImport(f *testing.F) {
	f.Add(smallCluster)
	f.Add(`{"kind": "NodeList", "items": [{"metadata": {"name": "a"}, "status": {"allocatable": {"memory": "1e3"}}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		trace, _ := importText(text)
		seen := map[api.Ref]bool{}
		for _, entry := range trace.Entries {
			_, err := api.Normalize(entry.Object)
			require.NoError(t, err)
			require.NotContains(t, seen, entry.Object.Ref())
			seen[entry.Object.Ref()] = true
		}
	})
}

func TestImportWarnsOfAGangWhosePodsSelectDifferentNodes(t *testing.T) {
	notes := func(disks ...string) []string {
		text := "kind: Node\nmetadata: {name: node, labels: {disk: ssd}}\n"
		for i, disk := range disks {
			text += fmt.Sprintf("---\nkind: Pod\nmetadata: {name: p%d, labels: {berth/gang: g, berth/gang-size: '3'}}\nspec: {nodeSelector: {disk: %s}}\n", i, disk)
		}
		trace, err := importText(text)
		require.NoError(t, err)
		return trace.Notes
	}
	assert.Empty(t, notes("ssd", "ssd", "ssd"))
	assert.Equal(t,
		[]string{"pods whose node selectors, node affinity or tolerations were replaced by those of their gang's oldest pod: 2"},
		notes("ssd", "hdd", "hdd"))
}

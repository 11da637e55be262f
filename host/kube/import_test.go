package kube_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/importer"
	"github.com/berth-scheduler/berth/host/kube"
)

func TestImportWarnsOfAGangWhosePodsSelectDifferentNodes(t *testing.T) {
	notes := func(disks ...string) []string {
		text := "kind: Node\nmetadata: {name: node, labels: {disk: ssd}}\n"
		for i, disk := range disks {
			text += fmt.Sprintf("---\nkind: Pod\nmetadata: {name: p%d, labels: {berth/gang: g, berth/gang-size: '3'}}\nspec: {nodeSelector: {disk: %s}}\n", i, disk)
		}
		trace, err := kube.Import([]importer.Input{{Name: "cluster.yaml", Reader: strings.NewReader(text)}})
		require.NoError(t, err)
		return trace.Notes
	}
	assert.Empty(t, notes("ssd", "ssd", "ssd"))
	assert.Equal(t,
		[]string{"pods whose node selectors, node affinity or tolerations were replaced by those of their gang's oldest pod: 2"},
		notes("ssd", "hdd", "hdd"))
}

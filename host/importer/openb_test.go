package importer_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/importer"
	"github.com/berth-scheduler/berth/host/manifest"
)

const (
	nodes = "sn,cpu_milli,memory_mib,gpu,model\nn0,64000,262144,8,T4\nn1,32000,1024,0,\n"
	pods  = `name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,pod_phase,creation_time,deletion_time,scheduled_time
late,3152,0,1,460,V100|T4|V100,LS,Running,50,110,60
waited,1000,1024,2,1000,,,Pending,10,30,
instant,1000,1024,0,0,,,Failed,20,20,20
open,1000,1024,0,0,,,Running,20,,20
`
	shortHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli\n"
)

func openb(nodes, pods string, opts importer.OpenBOptions) (importer.Trace, error) {
	return importer.OpenB(importer.Input{Name: "nodes", Reader: strings.NewReader(nodes)}, importer.Input{Name: "pods", Reader: strings.NewReader(pods)}, opts)
}

func written(t require.TestingT, nodes, pods string, opts importer.OpenBOptions) string {
	trace, err := openb(nodes, pods, opts)
	require.NoError(t, err)
	var out strings.Builder
	require.NoError(t, manifest.WriteYAML(&out, trace.Entries))
	return out.String()
}

func TestReplay(t *testing.T) {
	assert.Equal(t, []string{
		"kind: Host\nname: n0\ncapacity: {cpu: 64, gpu: 8, memory: 256Gi}\nlabels: {model: T4}\n",
		"kind: Host\nname: n1\ncapacity: {cpu: 32, memory: 1Gi}\n",
		"kind: Job\nname: waited\nsize: {cpu: 1, gpu: 2, memory: 1Gi}\nduration: 20s\nat: 10s\n",
		"kind: Job\nname: instant\nsize: {cpu: 1, memory: 1Gi}\nduration: 1ms\nat: 20s\n",
		"kind: Job\nname: open\nsize: {cpu: 1, memory: 1Gi}\nat: 20s\n",
		"kind: Job\nname: late\nlabels: {qos: LS}\nsize: {cpu: 3.152, gpu: 0.46, memory: 0}\nselector:\n  model: [T4, V100]\nduration: 50s\nat: 50s\n",
	}, strings.Split(written(t, nodes, pods, importer.OpenBOptions{}), "---\n"))
}

func TestListWithoutTimes(t *testing.T) {
	trace, err := openb(nodes, shortHeader+"b,1,1,0,0\na,1,1,0,0\n", importer.OpenBOptions{})
	require.NoError(t, err)
	assert.Contains(t, trace.Notes[0], "has no times")
	assert.Equal(t, "a", trace.Entries[3].Object.Ref().Name)
	assert.Equal(t, api.Duration(2*time.Millisecond), trace.Entries[3].At)
}

func TestSpreadsheetHabits(t *testing.T) {
	want := written(t, nodes, pods, importer.OpenBOptions{})
	for habit, text := range map[string]string{
		"semicolons, BOM, CRLF": "\ufeff" + strings.NewReplacer(",", ";", "\n", "\r\n").Replace(nodes),
		"tabs, CR":              strings.NewReplacer(",", "\t", "\n", "\r").Replace(nodes),
		"title, empty rows":     "sep=,\nNodes of the 19\" racks,,\n\n" + strings.ReplaceAll(nodes, "\n", "\n,,,,\n"),
		"thousands":             strings.Replace(nodes, "64000", `"64,000"`, 1),
		"joined files":          strings.Replace(nodes, "n1", "SN,cpu_milli,memory_mib,gpu,model\nn1", 1),
		"other columns":         ",Model, GPU ,Memory (MiB),CPU milli,SN,note\n0, \"T4\", 8 ,262144.0,6.4E+04,n0,\"a,\nb\"\n1,,0,1 024,\"32,000.00\",n1\n",
	} {
		assert.Equal(t, want, written(t, text, pods, importer.OpenBOptions{}), habit)
	}
}

func TestBadLists(t *testing.T) {
	for text, cause := range map[string]string{
		"":                               "pods: found no CSV header",
		nodes:                            "pods:1: the header lacks name, num_gpu, gpu_milli",
		shortHeader:                      "has no pods",
		"name," + shortHeader:            "the column name is there twice",
		shortHeader + "\na,x,1,0,0\n":    `pods:3: cpu_milli: expected a whole number, found "x"`,
		shortHeader + "a,12.000,1,0,0\n": "ambiguous",
		strings.ReplaceAll(shortHeader, ",", ";") + "a;12,000;1;0;0\n": "ambiguous",
		shortHeader + "a,1,1,0,0\nTotal,1,1,0,0\n":                     "pods:3: \"Total\" looks like a row of totals",
		shortHeader + "a,12,000,1,0,0\n":                               "the row has 6 cells",
		shortHeader + "a,-1,1,0,0\n":                                   "out of range",
		shortHeader + "a,1,1e18,0,0\n":                                 "memory_mib: 1e18 is out of range",
		shortHeader + "a,1,1\n":                                        "num_gpu is empty",
		shortHeader + "a,1,1,2,500\n":                                  "gpu_milli must be 1000",
		shortHeader + "a/b,1,1,0,0\n":                                  "must not contain /",
		shortHeader + "a,1,1,0,0\na,1,1,0,0\n":                         `pods:3: job "a" is on line 2 too`,
		shortHeader + "\"a,1,1,0,0\n":                                  "pods:2:",
		strings.Replace(pods, ",30,", ",5,", 1):                        "pods:3: deletion_time is before creation_time",
	} {
		_, err := openb(nodes, text, importer.OpenBOptions{})
		assert.ErrorIs(t, err, api.ErrInvalid, cause)
		assert.ErrorContains(t, err, cause)
	}
	_, err := openb(nodes, shortHeader+"a,1,1,0,0\n", importer.OpenBOptions{Fill: 1.3})
	assert.ErrorContains(t, err, "no pod wants a GPU")
}

func TestFill(t *testing.T) {
	fleet := "sn,cpu_milli,memory_mib,gpu\n"
	for i := range 10 {
		fleet += fmt.Sprintf("n%d,1000,1,8\n", i)
	}
	const target = 104 * api.One
	rapid.Check(t, func(t *rapid.T) {
		rows := []string{"base,1,1,1,500\n"}
		for i, gpu := range rapid.SliceOfN(rapid.SampledFrom([]string{"0,0", "1,250", "1,1000", "8,1000"}), 0, 150).Draw(t, "pods") {
			rows = append(rows, fmt.Sprintf("p%d,1,1,%s\n", i, gpu))
		}
		opts := importer.OpenBOptions{Fill: 1.3, Seed: rapid.Int64().Draw(t, "seed")}
		list := shortHeader + strings.Join(rows, "")
		trace, err := openb(fleet, list, opts)
		require.NoError(t, err)

		var demand api.Quantity
		var copies, originals int
		names := map[string]bool{}
		for i, entry := range trace.Entries[10:] {
			job := entry.Object.(*api.Job)
			require.Equal(t, api.Duration(i+1)*api.Duration(time.Millisecond), entry.At)
			require.False(t, names[job.Name], "names are unique")
			if names[job.Name], demand = true, demand+job.Size[api.GPU]; strings.Contains(job.Name, "-copy-") {
				copies++
			} else {
				require.Zero(t, copies, "copies follow the originals")
				originals++
			}
		}
		if originals == len(rows) {
			assert.True(t, demand > target-api.One && demand <= target+7*api.One, "grown to %s", demand)
		} else {
			assert.Zero(t, copies)
			assert.True(t, demand > target-8*api.One && demand <= target, "shrunk to %s", demand)
		}
		slices.Reverse(rows)
		assert.Equal(t, written(t, fleet, list, opts), written(t, fleet, shortHeader+strings.Join(rows, ""), opts), "the order of the rows does not matter")
	})

	first := map[string]bool{}
	for seed := range int64(20) {
		trace, err := openb(fleet, pods, importer.OpenBOptions{Fill: 1, Seed: seed})
		require.NoError(t, err)
		first[trace.Entries[0].Object.Ref().Name] = true
		assert.Zero(t, trace.Entries[10].Object.(*api.Job).Duration)
	}
	assert.Greater(t, len(first), 5, "the seed decides which host has the lowest name")
}

package importer_test

import (
	"bytes"
	"compress/gzip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/importer"
	"github.com/berth-scheduler/berth/host/manifest"
)

func file(name, text string) importer.Input {
	return importer.Input{Name: name, Reader: strings.NewReader(text)}
}

// oneLiners writes each object, and then each reason for skipping, on a line.
func oneLiners(t *testing.T) func(importer.Trace, error) []string {
	return func(trace importer.Trace, err error) []string {
		require.NoError(t, err)
		var out strings.Builder
		require.NoError(t, manifest.WriteYAML(&out, trace.Entries))
		var lines []string
		for object := range strings.SplitSeq(out.String(), "---\n") {
			lines = append(lines, strings.Join(strings.Fields(object), " "))
		}
		for _, skipped := range trace.Skipped {
			lines = append(lines, skipped.String())
		}
		return lines
	}
}

const swfLog = `; MaxProcs: 12
 1  5 -1 10.5  6 -1 -1 -1 -1 1024 1  7 -1 -1  2 -1 -1 -1
 1  5 -1  4    6 -1 -1 -1 -1 1024 2  7 -1 -1  2 -1 -1 -1
 2  0 -1  0   -1 -1 -1  4 -1   -1 1 -1 -1 -1 -1 -1 -1 -1
 3  9 -1 -1    1 -1 -1 -1 60   -1 5 -1 -1 -1 -1 -1 -1 -1
 4  9 -1  1   16 -1 -1 -1 -1   -1 1 -1 -1 -1 -1 -1 -1 -1
 5  9 -1  1   32 -1 -1 -1 -1   -1 1 -1 -1 -1 -1 -1 -1 -1
 6  9 -1
`

func TestSWF(t *testing.T) {
	assert.Equal(t, []string{
		"kind: Host name: node-0 capacity: {cpu: 8, memory: unlimited}",
		"kind: Host name: node-1 capacity: {cpu: 4, memory: unlimited}",
		"kind: Job name: job-2 size: {cpu: 4} duration: 1ms",
		`kind: Job name: job-1 owner: user-7 labels: {queue: "2"} count: 3 size: {cpu: 2, memory: 2Mi} gang: true duration: 10.5s at: 5s`,
		"skipped 1 row, log:3: it is one stretch of a job that an earlier row sums up",
		"skipped 1 row, log:5: the job was cancelled before it ran",
		"skipped 2 rows, such as log:6: the job has 16 processors, and the machine 12",
		"skipped 1 row, log:8: expected 18 fields separated by blanks, found 3",
	}, oneLiners(t)(importer.SWF(file("log", swfLog), importer.SWFOptions{HostCPUs: 8})))
	_, err := importer.SWF(file("log", "name,cpu\na,1\n"), importer.SWFOptions{})
	assert.ErrorContains(t, err, "found no row to import")
}

func TestGzip(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(swfLog))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	read := func(text string) (importer.Trace, error) {
		return importer.SWF(file("log", text), importer.SWFOptions{})
	}
	assert.Equal(t, oneLiners(t)(read(swfLog)), oneLiners(t)(read(zipped.String())))
	_, err = read(zipped.String()[:zipped.Len()-10])
	assert.ErrorContains(t, err, "log: unexpected EOF")
}

func TestDLRM(t *testing.T) {
	const trace = `instance_sn,app_name,cpu_request,gpu_request,memory_request,max_instance_per_node,creation_time,scheduled_time,deletion_time
late,a,100,0,937.5,-1,475.00000000000006,480.0,500.0
early,a,100,0,16.0,-1,,,475.0
always,b,8,1,40.0,2,,,
instant,b,8,1,40.0,2,10.0,12.0,11.0
`
	assert.Equal(t, []string{
		"kind: Host name: cn-0 capacity: {cpu: 192, disk: 4Ti, memory: 1Ti, rdma: 100} labels: {role: CN}",
		"kind: Host name: hn-0 capacity: {cpu: 128, disk: 4Ti, gpu: 8, memory: 1Ti, rdma: 400} labels: {role: HN}",
		"kind: App name: b-hn resources: cpu: {per_host: 16}",
		"kind: Job name: early labels: {role: CN, service: a} size: {cpu: 100, memory: 16Gi} selector: role: [CN] duration: 7m55s",
		"kind: Job name: always labels: {role: HN, service: b} size: {cpu: 8, gpu: 1, memory: 40Gi} selector: role: [HN] app: b-hn",
		"kind: Job name: instant labels: {role: HN, service: b} size: {cpu: 8, gpu: 1, memory: 40Gi} selector: role: [HN] app: b-hn duration: 1ms at: 10s",
		"kind: Job name: late labels: {role: CN, service: a} size: {cpu: 100, memory: 937.5Gi} selector: role: [CN] duration: 20s at: 7m55s",
	}, oneLiners(t)(importer.DLRM(file("trace", trace), importer.DLRMOptions{Load: 1})))
}

func TestCSVAsPeopleSaveIt(t *testing.T) {
	want := []string{`kind: Job name: a labels: {team: "=cmd()"} size: {cpu: 1.5, memory: 2Gi} priority: -1 duration: 1h30m`}
	for _, text := range []string{
		"name,cpu,memory,priority,duration,labels.team\na,1.5,2Gi,-1,90m,=cmd()\n",
		"\ufeffJobs of March\r\n\r\nJob;CPUs;RAM (GiB);Priority;Duration (hours);Team;\r\na;1,5;2;-1;1,5;=cmd();\r\n;;;;;;\r\n",
		"Name\tcpu_milli\tmemory_mib\tpriority\truntime\tlabels\tgpu\na\t1500\t2 048\t−1\t1:30:00\tteam==cmd()\tn/a\n",
		"name,cpu,memory,priority,duration,team\n,cores,MiB,-,s,\na,1.5,\"2,048\",-1,\"5,400\",=cmd()\n",
		"name;size.cpu;mem;priority;duration;label: team\na;1500m;2,0 GiB;-1;1,5 hours;=cmd()\n",
	} {
		assert.Equal(t, want, oneLiners(t)(importer.CSV(file("sheet", text), "")), text)
	}
	assert.Equal(t, []string{
		"kind: Host name: a-0 capacity: {licences: 2}", "kind: Host name: a-1 capacity: {licences: 2}",
		`skipped 1 row, fleet.csv:3: host "a-1" is on line 2 too`, `skipped 1 row, fleet.csv:4: "Total" looks like a row of totals`,
	}, oneLiners(t)(importer.CSV(file("fleet.csv", "name,count,capacity.licences\na,2,2\na-1,,1\nTotal,3,5\n"), "")))
	assert.Equal(t, []string{"kind: Job name: b size: {cpu: 1}", "kind: Job name: a size: {cpu: 1} at: 2h"},
		oneLiners(t)(importer.CSV(file("sheet", "name,cpu,submitted\na,1,1 Mar 2024 10:00\nb,1,2024-03-01T09:00:00+01:00\n"), api.KindJob)))
}

func TestCSVReadsTimesWithOrWithoutSecondsAndZone(t *testing.T) {
	for _, date := range []string{
		"2024-03-01T09:00", "2024-03-01T09:00Z", "2024-03-01T10:00+01:00", "2024-03-01 09:00 UTC", "2024-03-01 10:00:00+01",
		"2024-03-01 04:00:00-0500", "2024-03-01 14:30:00 +05:30", "2024-03-01 10:00:00 +0100", "2024-03-01 9:00 AM",
	} {
		assert.Equal(t, []string{"kind: Job name: a size: {cpu: 1}", "kind: Job name: b size: {cpu: 1} at: 9h"},
			oneLiners(t)(importer.CSV(file("sheet", "name,cpu,at\na,1,2024-03-01\nb,1,"+date+"\n"), api.KindJob)), date)
	}
}

func TestCSVReadsTheUnitInAHeading(t *testing.T) {
	for heading, want := range map[string]string{
		"MemoryGiB":     "capacity: {cpu: 1, memory: 4Gi}",
		"diskGB":        "capacity: {cpu: 1, disk: 4G}",
		"Memory in GiB": "capacity: {cpu: 1, memory: 4Gi}",
		"GPU devices":   "capacity: {cpu: 1, gpu: 4}",
		"GPU Cores":     `capacity: {cpu: 1} labels: {gpu_cores: "4"}`,
	} {
		assert.Contains(t, oneLiners(t)(importer.CSV(file("hosts", "name,cpu,"+heading+"\na,1,4\n"), "")), "kind: Host name: a "+want)
	}
}

func TestCSVDoesNotGuess(t *testing.T) {
	for text, want := range map[string]string{
		"name,memory\nb,1Gi\na,256\n":             "sheet:3: memory: 256 needs a unit",
		"name,cpu,duration\nb,1,1h\na,1,90\n":     "sheet:3: duration: 90 needs a unit",
		"name,cpu,duration\nb,1,1h\na,1,1:30\n":   `"1:30" is ambiguous`,
		"name,cpu,at\nb,1,\na,1,01/02/2024\n":     `"01/02/2024" is ambiguous`,
		"name,cpu,at\na,1,2024-01-02\nb,1,5m\n":   "both dates and durations",
		"name;memory_mib\nb;1\na;1.024\n":         `"1.024" is ambiguous`,
		"name,memory_gib\n,MiB\na,1\n":            `"MiB" contradicts the heading "memory_gib"`,
		"name,cpu,cores\na,1,2\n":                 "size.cpu is there twice",
		"name,colour\na,red\n":                    "found no CSV header with a column name, and a resource",
		"PK\x03\x04 and the rest of the workbook": "save the sheet as CSV",
	} {
		_, err := importer.CSV(file("sheet", text), api.KindJob)
		assert.ErrorContains(t, err, want)
	}
}

func TestCSVTellsOfAMissingAmount(t *testing.T) {
	trace, err := importer.CSV(file("hosts", "name,cpu,memory,gpu\na,1,n/a,\nb,1,,\nc,1,1Gi,1\n"), "")
	require.NoError(t, err)
	assert.Equal(t, []string{"rows with no memory, such as hosts:2, get none: there are 2"}, trace.Notes)
}

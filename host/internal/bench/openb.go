package main

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/importer"
)

// openb is the folder of Alibaba's 2023 GPU cluster trace.
type openb string

const (
	gpuNodes    = "gpu_node"
	allNodes    = "all_node"
	defaultList = "default"
)

func (l *lab) openb() (openb, error) {
	dir, err := l.dataSet("openb")
	return openb(dir), err
}

// openbFleet is openb's hosts and shapes, drawn to fill a fleet of any size.
func (l *lab) openbFleet(hosts int) (workload, error) {
	dir, err := l.openb()
	if err != nil {
		return workload{}, err
	}
	trace, err := dir.read(allNodes, defaultList, importer.OpenBOptions{})
	if err != nil {
		return workload{}, err
	}
	w := split(trace)
	for _, job := range w.jobs {
		if job.Size[api.GPU] > 0 {
			return w.resample(hosts), nil
		}
	}
	return workload{}, fmt.Errorf("%s: no pod of the default list wants a GPU", dir)
}

func (dir openb) input(name string) (importer.Input, error) {
	path := filepath.Join(string(dir), name)
	content, err := os.ReadFile(path)
	return importer.Input{Name: path, Reader: bytes.NewReader(content)}, err
}

func (dir openb) read(nodeList, podList string, opts importer.OpenBOptions) (importer.Trace, error) {
	nodes, err := dir.input("openb_node_list_" + nodeList + ".csv")
	if err != nil {
		return importer.Trace{}, err
	}
	pods, err := dir.input("openb_pod_list_" + podList + ".csv")
	if err != nil {
		return importer.Trace{}, err
	}
	return importer.OpenB(nodes, pods, opts)
}

func (dir openb) podLists() (lists []string, err error) {
	files, err := os.ReadDir(string(dir))
	for _, file := range files {
		if list, ok := strings.CutPrefix(file.Name(), "openb_pod_list_"); ok && filepath.Ext(list) == ".csv" {
			lists = append(lists, strings.TrimSuffix(list, ".csv"))
		}
	}
	if err == nil && len(lists) == 0 {
		err = fmt.Errorf("%s has no openb_pod_list_NAME.csv", dir)
	}
	return lists, err
}

// A paperRun is a policy on a pod list.
type paperRun struct{ list, policy string }

// published reads the percentages of GPUs that the paper's policies allocate.
func (dir openb) published() (map[paperRun]float64, error) {
	in, err := dir.input("published.csv")
	if err != nil {
		return nil, err
	}
	reader := csv.NewReader(in.Reader)
	reader.FieldsPerRecord = 3
	rows, err := reader.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", in.Name, err)
	}
	percents := map[paperRun]float64{}
	for i := 1; i < len(rows); i++ {
		if percents[paperRun{rows[i][0], rows[i][1]}], err = strconv.ParseFloat(rows[i][2], 64); err != nil {
			return nil, fmt.Errorf("%s, row %d: %w", in.Name, i+1, err)
		}
	}
	return percents, nil
}

// Package gke is a resource calculator for the nodes of Google Kubernetes Engine.
package gke

import (
	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/nodesize"
)

// Definition is the strategy.
var Definition = sdk.DefineResourceCalculator("gke", "1.0.0", sdk.NoConfig(New))

// New returns the calculator.
func New() sdk.ResourceCalculator { return nodesize.Formula(reserved) }

const (
	smallNodeMemory = 255 * nodesize.MiB
	evictionMemory  = 100 * nodesize.MiB
)

func reserved(flavor *sdk.Flavor) (cpu, memory int64) {
	memory = smallNodeMemory
	if size := flavor.Size[sdk.Memory]; size >= nodesize.GiB {
		memory = nodesize.ReservedMemory(size, nodesize.GiB)
	}
	return nodesize.ReservedCPU(flavor.Size[sdk.CPU]), memory + evictionMemory
}

// Package eks is a resource calculator for Amazon EKS nodes, by Karpenter's
// formula for the AL2023 image.
package eks

import (
	"errors"
	"math"
	"strings"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/config"
	"github.com/berth-scheduler/berth/sdk/nodesize"
)

// Definition is the strategy.
var Definition = sdk.DefineResourceCalculator("eks", "1.0.0", config.Typed(Config{VMOverheadPercent: 7.5, MaxPods: 110}, New))

// Config is the strategy's settings.
type Config struct {
	// VMOverheadPercent is the share of the memory that the node never sees.
	VMOverheadPercent float64 `json:"vm_overhead_percent"`
	// MaxPods stands in for a flavor that has no limit of its own.
	MaxPods int32 `json:"max_pods"`
}

const (
	gravitonMemory = 64 * nodesize.MiB
	kubeletMemory  = 255 * nodesize.MiB
	memoryPerPod   = 11 * nodesize.MiB
	evictionMemory = 100 * nodesize.MiB
)

// New returns the calculator.
func New(settings Config) (sdk.ResourceCalculator, error) {
	if settings.VMOverheadPercent < 0 || settings.VMOverheadPercent >= 100 {
		return nil, errors.New("vm_overhead_percent must be at least 0 and below 100")
	}
	if settings.MaxPods < 1 {
		return nil, errors.New("max_pods must be at least 1")
	}
	vmShare := int64(math.Round(settings.VMOverheadPercent * nodesize.Percent))
	return nodesize.Formula(func(flavor *sdk.Flavor) (cpu, memory int64) {
		if isARM(flavor) {
			memory = gravitonMemory
		}
		vm := nodesize.Share(flavor.Size[sdk.Memory]-memory, vmShare)
		memory += (vm + nodesize.MiB - 1) / nodesize.MiB * nodesize.MiB
		pods := nodesize.Pods(flavor, settings.MaxPods)
		return nodesize.ReservedCPU(flavor.Size[sdk.CPU]), memory + kubeletMemory + pods*memoryPerPod + evictionMemory
	}), nil
}

// isARM goes by a label, or else by the family: a1, or one with g straight after its generation.
func isARM(flavor *sdk.Flavor) bool {
	for _, label := range []string{"arch", "kubernetes.io/arch"} {
		if arch := flavor.Labels[label]; arch != "" {
			return strings.EqualFold(arch, "arm64") || strings.EqualFold(arch, "aarch64")
		}
	}
	family, _, _ := strings.Cut(strings.ToLower(flavor.Name), ".")
	generation := strings.TrimLeft(family, "abcdefghijklmnopqrstuvwxyz")
	return family == "a1" || strings.HasPrefix(strings.TrimLeft(generation, "0123456789"), "g")
}

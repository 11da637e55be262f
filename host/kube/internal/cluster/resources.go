package cluster

import (
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/host/api"
)

const nvidiaGPU v1.ResourceName = "nvidia.com/gpu"

// Requests are cut to more than capacities are, so that a cut makes nothing fit.
const (
	mostCapacity = api.Pi
	mostRequest  = 2 * api.Pi
	mostDevices  = api.MaxDevices * api.One
)

func requestsOf(pod *v1.Pod) api.Resources {
	requests := convert(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}), mostRequest, mostDevices+api.One)
	requests[string(v1.ResourcePods)] = api.One
	return requests
}

// convert rounds as kube-scheduler does: up, to thousandths of a core and to whole units of the rest.
func convert(list v1.ResourceList, most, mostGPUs api.Quantity) api.Resources {
	amounts := make(api.Resources, len(list)+1)
	for name, q := range list {
		switch {
		case q.Sign() <= 0, name == api.GPU:
		case name == nvidiaGPU:
			amounts[api.GPU] = whole(q, mostGPUs)
		case name == v1.ResourceCPU && q.CmpInt64(int64(most/api.One)) < 0:
			amounts[api.CPU] = api.Quantity(q.MilliValue())
		default:
			amounts[string(name)] = whole(q, most)
		}
	}
	return amounts
}

func whole(q resource.Quantity, most api.Quantity) api.Quantity {
	if q.CmpInt64(int64(most/api.One)) > 0 {
		return most
	}
	return api.Quantity(q.Value()) * api.One
}

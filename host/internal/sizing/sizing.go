// Package sizing puts sizes and flavors into the flat form in which strategies take them.
package sizing

import (
	"slices"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/sdk"
)

// Calculator is a resource-calculator strategy whose answers have been checked.
type Calculator interface {
	Ask(*sdk.SizeRequest) ([][]int64, error)
}

// Layout names the places of a vector of amounts: cpu, memory, gpu, then the others in the order they were added.
type Layout []string

// NewLayout returns the layout of the resources that every request has.
func NewLayout() Layout { return Layout{api.CPU, api.Memory, api.GPU} }

// With returns the layout with places for the resources of a size.
func (l Layout) With(size api.Resources) Layout {
	known := len(l)
	for name := range size {
		if !slices.Contains(l[:known], name) {
			l = append(slices.Clip(l), name)
		}
	}
	slices.Sort(l[known:])
	return l
}

// Vector returns a size's amounts, in thousandths.
func (l Layout) Vector(size api.Resources) []int64 {
	vector := make([]int64, len(l))
	for i, name := range l {
		vector[i] = int64(size[name])
	}
	return vector
}

// Resources is the inverse of Vector. It leaves out amounts that are not positive.
func (l Layout) Resources(vector []int64) api.Resources {
	size := api.Resources{}
	for i, amount := range vector {
		if amount > 0 {
			size[l[i]] = api.Quantity(amount)
		}
	}
	return size
}

// Flavors returns flavors as a calculator takes them.
func (l Layout) Flavors(flavors []*api.Flavor) []sdk.Flavor {
	flat := make([]sdk.Flavor, len(flavors))
	for i, f := range flavors {
		flat[i] = sdk.Flavor{Name: f.Name, Labels: f.Labels, Size: l.Vector(f.Size), MaxPods: f.Slots}
	}
	return flat
}

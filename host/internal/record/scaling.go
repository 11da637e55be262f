package record

import (
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/autoscale"
)

// Scaling is what steers a job's autoscaling.
type Scaling struct {
	api.AutoscaleStatus
	Usage autoscale.Usage `json:"usage,omitzero"`
}

// Resize is an autoscaled job's way to the count and size that it now has.
type Resize struct {
	Began api.Time `json:"began"`
	// Extra is the number of tasks that it has beyond its count until then.
	Extra int `json:"extra,omitempty"`
	// Tasks placed before Revision have an earlier size, and From of those carried the load.
	Revision int `json:"revision,omitempty"`
	From     int `json:"from,omitempty"`
	// Before is the definition to go back to, if autoscaling began the resize and nobody has changed the job since.
	Before *api.Job `json:"before,omitempty"`
}

// Tasks is the number of tasks that the job has at present.
func (j *Job) Tasks() int { return j.Resize.Tasks(j.Spec) }

// Tasks is the number of tasks that a job has during the resize, which may be nil.
func (r *Resize) Tasks(spec *api.Job) int {
	if r == nil {
		return *spec.Count
	}
	return *spec.Count + r.Extra
}

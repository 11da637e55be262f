package simcmd

import (
	"io"

	"github.com/berth-scheduler/berth/cmd/berth/internal/cli"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/sim"
)

// shownResizes is how many of a job's last resizes a summary lists.
const shownResizes = 10

func writeAutoscaled(w io.Writer, jobs []sim.Autoscaled) {
	for _, job := range jobs {
		cli.Linef(w, "")
		cli.Linef(w, "Job %s ends as %s, after %s.", job.Job, job.Current, cli.Count(len(job.Resizes), "resize"))
		for _, resize := range job.Resizes[max(len(job.Resizes)-shownResizes, 0):] {
			cli.Linef(w, "  At %s: %s", api.Duration(resize.Time-sim.Start), resize)
		}
		if job.Decision != nil && job.Decision.NoChange != "" {
			cli.Linef(w, "  Last decision: %s", job.Decision)
		}
		if job.Suggestion != nil {
			cli.Linef(w, "  Without limits: %s", job.Suggestion)
		}
	}
}

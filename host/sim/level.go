package sim

import (
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

// maxSteps bounds the memory of a Level, however long the run.
const maxSteps = 400

// Level is an amount that changes over a run.
type Level struct {
	Last float64 `json:"last"`
	Peak float64 `json:"peak"`
	// Elapsed is the length of the run.
	Elapsed api.Duration `json:"elapsed"`
	// Areas are the amount times the nanoseconds for which it held, in each Step of the run.
	Step  api.Duration `json:"step"`
	Areas []float64    `json:"areas"`
}

// Mean is the average over the run, or the last amount if the run took no time.
func (l *Level) Mean() float64 {
	if l.Elapsed == 0 {
		return l.Last
	}
	var sum float64
	for _, area := range l.Areas {
		sum += area
	}
	return sum / float64(l.Elapsed)
}

// Means returns the average in each part of the run. A part's length must be a multiple of Step.
func (l *Level) Means(part api.Duration) []float64 {
	if l.Elapsed == 0 {
		return nil
	}
	means := make([]float64, (l.Elapsed-1)/part+1)
	for i, area := range l.Areas {
		n := api.Duration(i) / (part / l.Step)
		means[n] += area / float64(min(part, l.Elapsed-n*part))
	}
	return means
}

func (l *Level) hold(from, to api.Duration, amount float64) {
	l.Last, l.Peak, l.Elapsed, l.Step = amount, max(l.Peak, amount), to, max(l.Step, api.Duration(time.Microsecond))
	for (to-1)/l.Step >= maxSteps {
		l.coarsen()
	}
	for from < to {
		i, lasted := int(from/l.Step), min(to-from, l.Step-from%l.Step)
		for len(l.Areas) <= i {
			l.Areas = append(l.Areas, 0)
		}
		l.Areas[i] += amount * float64(lasted)
		from += lasted
	}
}

// coarsen doubles the step.
func (l *Level) coarsen() {
	for i, area := range l.Areas {
		l.Areas[i] = 0
		l.Areas[i/2] += area
	}
	l.Areas, l.Step = l.Areas[:(len(l.Areas)+1)/2], 2*l.Step
}

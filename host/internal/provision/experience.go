package provision

import (
	"fmt"
	"maps"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

// A flavor that fails rests for a time that doubles with each failure in a row.
const (
	firstRest   = api.Duration(time.Minute)
	longestRest = api.Duration(time.Hour)
)

// Experience is what a pool's purchases have taught it, by flavor. It is never
// changed, so that it can be stored: each lesson returns a new one.
type Experience map[string]Lesson

// Lesson is what is known of one flavor.
type Lesson struct {
	// Size has the least that a host had, of each resource in which one was smaller than predicted.
	Size api.Resources `json:"size,omitempty"`
	// Failures counts the orders in a row that came to nothing. It is not bought before RestUntil.
	Failures  int      `json:"failures,omitempty"`
	RestUntil api.Time `json:"rest_until,omitzero"`
	Cause     *Failure `json:"cause,omitempty"`
}

func (e Experience) with(flavor string, lesson Lesson) Experience {
	next := make(Experience, len(e)+1)
	maps.Copy(next, e)
	if next[flavor] = lesson; len(lesson.Size) == 0 && lesson.Failures == 0 {
		delete(next, flavor)
	}
	return next
}

// Forget drops what is known of a flavor.
func (e Experience) Forget(flavor string) Experience { return e.with(flavor, Lesson{}) }

// CameUp takes in a host's true capacity, and returns the amounts that are less than were expected.
func (e Experience) CameUp(flavor string, expected, capacity api.Resources) (next Experience, smaller api.Resources) {
	learned, smaller := api.Resources{}, api.Resources{}
	maps.Copy(learned, e[flavor].Size)
	for name, amount := range expected {
		if least, known := learned[name]; capacity[name] < amount && (!known || capacity[name] < least) {
			learned[name], smaller[name] = capacity[name], capacity[name]
		}
	}
	return e.with(flavor, Lesson{Size: learned}), smaller
}

// Failed lets a flavor rest. Orders that fail during one rest count as one.
func (e Experience) Failed(flavor string, cause *Failure, now api.Time) Experience {
	lesson := e[flavor]
	if lesson.RestUntil > now {
		return e
	}
	lesson.RestUntil, lesson.Cause = now.Add(Backoff(lesson.Failures, firstRest, longestRest)), cause
	lesson.Failures++
	return e.with(flavor, lesson)
}

// NextRecovery is when the next rest ends, or api.Forever.
func (e Experience) NextRecovery(now api.Time) api.Time {
	next := api.Forever
	for _, lesson := range e {
		if lesson.RestUntil > now {
			next = min(next, lesson.RestUntil)
		}
	}
	return next
}

func (e Experience) resting(flavor string, now api.Time) *Failure {
	lesson := e[flavor]
	if lesson.RestUntil <= now {
		return nil
	}
	until := lesson.RestUntil.Std().Format(time.RFC3339)
	return &Failure{lesson.Cause.Kind, fmt.Sprintf("flavor %s is not ordered again before %s: %s", flavor, until, lesson.Cause.Message)}
}

// correct lowers a predicted size, in place, to what has been seen.
func (e Experience) correct(flavor *api.Flavor, size api.Resources) api.Resources {
	for name, seen := range e[flavor.Name].Size {
		if size[name] = min(size[name], seen); size[name] == 0 {
			delete(size, name)
		}
	}
	return size
}

// Backoff doubles a first wait for each failure, up to a limit.
func Backoff(failures int, first, limit api.Duration) api.Duration {
	return min(first<<min(failures, 16), limit)
}

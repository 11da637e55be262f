package api

import "iter"

// Owned is an object through which an owner asks a pool for room: a *Job or a *Reservation.
type Owned interface {
	Object
	Standing() Standing
	// Asks yields each size that the object asks for, with its count.
	Asks() iter.Seq2[Resources, int]
}

// Standing is who asks for room, where, and how urgently.
type Standing struct {
	Pool, Owner string
	Priority    int
}

// Standing implements Owned.
func (j *Job) Standing() Standing { return Standing{j.Pool, j.Owner, j.Priority} }

// Standing implements Owned.
func (r *Reservation) Standing() Standing { return Standing{r.Pool, r.Owner, r.Priority} }

// Asks implements Owned.
func (j *Job) Asks() iter.Seq2[Resources, int] {
	return func(yield func(Resources, int) bool) { yield(j.Size, *orDefault(j.Count, 1)) }
}

// Asks implements Owned.
func (r *Reservation) Asks() iter.Seq2[Resources, int] {
	return func(yield func(Resources, int) bool) {
		for _, stage := range r.Stages {
			if !yield(stage.Size, *orDefault(stage.Count, 1)) {
				return
			}
		}
	}
}

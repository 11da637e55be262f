package api

// Action is a destructive step that the decision gate may veto.
type Action string

// The actions, each with the type of its subject.
const (
	// ActionKill stops a *TaskSubject.
	ActionKill Action = "kill"
	// ActionMove starts a *TaskSubject on another host and stops it where it is.
	ActionMove Action = "move"
	// ActionDisplace takes a *ReservationSubject out of the plan.
	ActionDisplace Action = "displace"
	// ActionRelease gives a *Host back to its provider.
	ActionRelease Action = "release"
	// ActionResize changes the count or size of a *ResizeSubject.
	ActionResize Action = "resize"
)

// Actions lists every action.
func Actions() []Action {
	return []Action{ActionKill, ActionMove, ActionDisplace, ActionRelease, ActionResize}
}

// DecisionInput is one destructive item of a plan. The decision log keeps it,
// so nothing that it points to may change afterwards.
type DecisionInput struct {
	Action Action `json:"action"`
	// Cause is a fixed word for why it was proposed, such as preemption.
	Cause string `json:"cause"`
	// Strategy names the strategy that proposed it, if one did.
	Strategy string  `json:"strategy"`
	Now      Time    `json:"now"`
	Subject  Subject `json:"subject"`
}

// Subject is what an action is done to.
type Subject interface {
	Ref() Ref
}

// Subjects returns an empty subject of each type.
func Subjects() []Subject {
	return []Subject{&TaskSubject{}, &ReservationSubject{}, &Host{}, &ResizeSubject{}}
}

// TaskSubject is a task with what its job says of it.
type TaskSubject struct {
	Task
	Pool     string    `json:"pool"`
	Owner    string    `json:"owner"`
	Labels   Labels    `json:"labels"`
	Priority int       `json:"priority"`
	Size     Resources `json:"size"`
	Gang     bool      `json:"gang"`
	Class    Class     `json:"class"`
}

// NewTaskSubject joins a task with its job.
func NewTaskSubject(task Task, job *Job) *TaskSubject {
	return &TaskSubject{
		Task: task, Pool: job.Pool, Owner: job.Owner, Labels: job.Labels,
		Priority: job.Priority, Size: job.Size, Gang: job.Gang, Class: job.Class,
	}
}

// ReservationSubject is a reservation that would lose its place.
type ReservationSubject struct {
	Name     string `json:"name"`
	Pool     string `json:"pool"`
	Owner    string `json:"owner"`
	Labels   Labels `json:"labels"`
	Priority int    `json:"priority"`
	Arrival  Time   `json:"arrival"`
	Deadline Time   `json:"deadline"`
}

// ResizeSubject is a job as it is now, with what it would become.
type ResizeSubject struct {
	Job
	Proposed Scale `json:"proposed"`
}

// Scale is how many tasks a job has, and how large each is.
type Scale struct {
	Count int       `json:"count"`
	Size  Resources `json:"size"`
}

// Ref implements Subject.
func (t *TaskSubject) Ref() Ref { return Ref{KindTask, TaskName(t.Job, t.Index)} }

// Ref implements Subject.
func (r *ReservationSubject) Ref() Ref { return Ref{KindReservation, r.Name} }

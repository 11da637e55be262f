package sdk

// PriorityAgent says which reservations give way to one that does not fit.
// Berth does the planning.
type PriorityAgent interface {
	Displace(req *DisplaceRequest) Displacement
}

// DefinePriorityAgent defines a strategy of the role priority-agent.
func DefinePriorityAgent(name, version string, factory Factory[PriorityAgent]) Definition {
	return define(RolePriorityAgent, name, version, factory)
}

// DisplaceRequest asks how to make room in a pool's plan.
type DisplaceRequest struct {
	Now Time
	// Resources names the places of each vector of amounts: CPU, Memory, GPU, then others.
	Resources []string
	// Capacity is the pool's.
	Capacity []int64
	// Request is the reservation that does not fit.
	Request    Reservation
	Candidates []Reservation
}

// Displacement is a PriorityAgent's answer, as places in DisplaceRequest.Candidates.
type Displacement struct {
	// Lift holds levels, none empty, which are lifted in turn until the request
	// fits. A candidate in no level stays. Only lower priority may be lifted.
	Lift [][]int
	// PutBack is the order in which those that were lifted get room again. It
	// holds every candidate of Lift.
	PutBack []int
}

// Reservation is a booking of a pool's capacity.
type Reservation struct {
	Name, Owner string
	Labels      map[string]string
	Priority    int64
	// Arrival and Deadline are the window that it asked for.
	Arrival, Deadline Time
	// Accepted is when it was last created or updated.
	Accepted Time
	// Start and End bound the room that it has booked, and are zero without any.
	// One that has started can be kept or evicted, but not moved.
	Start, End Time
	// Period is zero unless it repeats.
	Period Duration
	// Mode is any, all, ordered or ordered_no_gap.
	Mode   string
	Stages []Stage
}

// Stage wants Count tasks of one Size, each for Duration, starting Gang at a time.
type Stage struct {
	Count, Gang int
	Size        []int64
	Duration    Duration
}

package autoscale

// candidate is a count and groups, with what each of its tasks needs.
type candidate struct {
	// Layout has the request for that need.
	Layout
	// need is real, and so is yield, the least that the request gives.
	need, yield Vector
}

// survivors returns how many tasks and groups carry the load.
type survivors func(count, groups int) (int, int)

func withNoFailure(count, groups int) (int, int) { return count, groups }

func withOneFailure(count, groups int) (int, int) {
	if groups == 1 {
		return count - 1, 1
	}
	return count - count/groups, groups - 1
}

// candidates lists every count and groups within the limits, in order of preference, each with its need.
func (s *search) candidates(present Vector, alive survivors) (all []candidate) {
	for groups := max(s.least.Groups, 1); groups <= min(s.most.Groups, s.most.Count); groups++ {
		first := max((s.least.Count+groups-1)/groups, 1) * groups
		for count := first; count <= s.most.Count; count += groups {
			if n, g := alive(count, groups); n > 0 {
				all = append(all, candidate{Layout: Layout{Count: count, Groups: groups}, need: s.job.need(present, n, g)})
			}
		}
	}
	return all
}

// A stateful task spends a part of its cpu on each query, however little of the data it holds.
const cpuPerQuery, cpuPerData = 0.1, 0.9

// need turns what each of the job's present tasks needs into what each of count tasks in some groups would.
func (j *Job) need(present Vector, count, groups int) Vector {
	now := j.Current
	if !j.Stateful {
		present[cpu] *= float64(now.Count) / float64(count)
		return present
	}
	groupSize := (now.Count + now.Groups - 1) / now.Groups
	data := float64(groupSize) / float64(count/groups)
	return Vector{
		present[cpu] * (cpuPerQuery + float64(cpuPerData*data)) * float64(now.Groups) / float64(groups),
		present[memory] * data,
		present[disk] * data,
	}
}

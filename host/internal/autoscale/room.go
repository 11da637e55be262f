package autoscale

import "github.com/berth-scheduler/berth/sdk"

// trimmed gives a decision's offer its Room. A request is offered if a flavor's advertised size holds
// it, but a host's capacity is real, so a task that asks for nearly a whole flavor would never be placed.
func trimmed(job *Job, pool *Pool, d Decision) Decision {
	if d.NoChange != "" || pool.WholeHost {
		return d
	}
	s := newSearch(job, pool, job.Min, job.Max)
	d.Best.Room = s.roomiest(job.LayoutOf(job.Allotment(d.Best)).Size)
	if s.calculator.err != nil {
		return s.decision()
	}
	return d
}

// roomiest returns the real size that comes closest to a request among the flavors that offer it, or nil if one holds it all.
func (s *search) roomiest(request Vector) (best *Vector) {
	var queries []query
	for _, sh := range s.shelves {
		if !request.within(sh.size) {
			continue
		}
		if sh.flavor == sdk.NoFlavor {
			return nil
		}
		queries = append(queries, query{sh.size, sh.flavor})
	}
	for i, predicted := range s.calculator.convert(sdk.AskRealSizes, queries) {
		room := s.asLearned(queries[i].flavor, predicted)
		if request.within(room) {
			return nil
		}
		if s.usable(room) && (best == nil || fulfilment(room, request) > fulfilment(*best, request)+tolerance) {
			best = &room
		}
	}
	return best
}

// asLearned lowers a real size on the flavor at some place to what its hosts have turned out to have.
func (s *search) asLearned(flavor int, predicted Vector) Vector {
	if flavor == sdk.NoFlavor {
		return predicted
	}
	learned := s.pool.Learned[s.pool.Flavors[flavor].Name]
	for r, name := range names {
		if seen, known := learned[name]; known {
			predicted[r] = min(predicted[r], float64(seen)/units[r])
		}
	}
	return predicted
}

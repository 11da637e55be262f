package importer

import (
	"fmt"
	"math"
	"math/rand"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/btree"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

// The limits of a fill.
const (
	MaxFill       = 20
	maxFilledJobs = 2_000_000
)

// fill follows the method of Weng et al., "Beware of Fragmentation" (USENIX ATC 2023),
// so that results compare with the published ones.
func fill(hosts []manifest.Entry, pods []pod, opts OpenBOptions) (Trace, error) {
	if !(opts.Fill > 0 && opts.Fill <= MaxFill) {
		return Trace{}, api.ErrInvalid.Errorf("the fill must be above 0 and at most %d, as in 1.3 for 130%%", MaxFill)
	}
	var gpus, demand api.Quantity
	var trace Trace
	withoutGPU := 0
	for _, entry := range hosts {
		devices := entry.Object.(*api.Host).Capacity[api.GPU]
		if gpus += devices; devices == 0 {
			withoutGPU++
		}
	}
	for _, p := range pods {
		demand += p.demand()
	}
	switch {
	case gpus == 0:
		return trace, api.ErrInvalid.Errorf("%s: no node has a GPU, so there is nothing to fill", hosts[0].Pos.File)
	case demand == 0:
		return trace, api.ErrInvalid.Errorf("%s: no pod wants a GPU, so no number of them fills the nodes", pods[0].Pos.File)
	case withoutGPU > 0:
		trace.Notes = append(trace.Notes, fmt.Sprintf("%d of the nodes have no GPU; the published figures use GPU nodes only", withoutGPU))
	}

	random := rand.New(rand.NewSource(opts.Seed))
	slices.SortFunc(pods, func(a, b pod) int { return strings.Compare(a.job().Name, b.job().Name) })
	arrivals := slices.Clone(pods)
	random.Shuffle(len(arrivals), func(i, j int) { arrivals[i], arrivals[j] = arrivals[j], arrivals[i] })
	switch target := api.Quantity(math.Round(opts.Fill * float64(gpus))); {
	case demand > target:
		arrivals = shrink(arrivals, demand-target, random)
	case demand < target:
		if arrivals = grow(arrivals, pods, target-demand, random); len(arrivals) > maxFilledJobs {
			return trace, api.ErrInvalid.Errorf("this fill takes more than %d jobs", maxFilledJobs)
		}
	}
	trace.Entries = append(shuffleHosts(hosts, random), oneAMillisecond(arrivals)...)
	return trace, nil
}

// grow appends copies of pods until one would not fit the room. As in the paper's
// code, that test looks at one GPU's share only, so the last copy can overshoot.
func grow(arrivals, pods []pod, room api.Quantity, random *rand.Rand) []pod {
	taken := make(map[string]bool, len(pods))
	for _, p := range pods {
		taken[p.job().Name] = true
	}
	for len(arrivals) <= maxFilledJobs {
		drawn := pods[random.Intn(len(pods))]
		if drawn.share > room {
			break
		}
		job := drawn.job().Clone()
		for taken[job.Name] {
			job.Name += "-copy-" + strconv.Itoa(len(arrivals)-len(pods)+1)
		}
		drawn.Object = job
		arrivals, room = append(arrivals, drawn), room-drawn.demand()
	}
	return arrivals
}

func shrink(pods []pod, excess api.Quantity, random *rand.Rand) []pod {
	var left btree.Set[int]
	for i := range pods {
		left.Load(i)
	}
	for excess > 0 {
		dropped, _ := left.DeleteAt(random.Intn(left.Len()))
		excess -= pods[dropped].demand()
	}
	kept := pods[:0]
	for _, i := range left.Keys() {
		kept = append(kept, pods[i])
	}
	return kept
}

// shuffleHosts numbers the hosts at random. The number leads each name, because ties go to the lowest name.
func shuffleHosts(hosts []manifest.Entry, random *rand.Rand) []manifest.Entry {
	random.Shuffle(len(hosts), func(i, j int) { hosts[i], hosts[j] = hosts[j], hosts[i] })
	digits := len(strconv.Itoa(len(hosts) - 1))
	for i, entry := range hosts {
		host := entry.Object.(*api.Host)
		host.Name = fmt.Sprintf("%0*d-%s", digits, i, host.Name)
	}
	return hosts
}

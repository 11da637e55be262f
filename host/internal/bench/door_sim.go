package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
	"github.com/berth-scheduler/berth/host/sim"
)

func canSimulate(a act) bool { return a.writes() }

// A timetable is a scene as one simulation, in which each act has an instant of its own.
type timetable struct {
	entries []manifest.Entry
	at      api.Duration
}

// A span is the entries of an act. It is under way for as long as all of them are applied, and no later one.
type span struct{ trial, end int }

func (t *timetable) add(a act) {
	for _, entry := range a.entries() {
		entry.At = t.at
		t.entries = append(t.entries, entry)
	}
	t.at += api.Duration(10 * time.Millisecond)
	if a.settled != nil {
		t.at += api.Duration(2 * time.Minute)
	}
}

func simulate(ctx context.Context, l *lab, s scene) ([]outcome, error) {
	var table timetable
	var timed []span
	collectAt := map[int]bool{}
	for i, t := range s {
		collectAt[len(table.entries)] = t.once()
		for _, a := range t.acts {
			if table.add(a); !a.untimed {
				timed = append(timed, span{i, len(table.entries)})
			}
		}
		table.add(applying(marker(i)))
	}
	spent, last := map[int]time.Duration{}, cpuUsed()
	result, err := sim.Run(ctx, table.entries, sim.Options{CacheDir: l.cacheDir(), Until: &table.at, Progress: func(applied, _ int) {
		spent[applied] += cpuUsed() - last
		if collectAt[applied] {
			delete(collectAt, applied)
			runtime.GC()
		}
		last = cpuUsed()
	}})
	if err != nil {
		return nil, err
	}
	outcomes := make([]outcome, len(s))
	for _, act := range timed {
		outcomes[act.trial].times = append(outcomes[act.trial].times, spent[act.end])
	}
	allocations := map[string]uint64{}
	for _, task := range result.Tasks {
		if strings.HasPrefix(task.Job, "marker-") {
			allocations[task.Job] = task.Allocation
		}
	}
	for i := range outcomes {
		outcomes[i].placements = int(allocations[marker(i).Name]-allocations[marker(i-1).Name]) - 1
	}
	return outcomes, flawOf(result)
}

func flawOf(result *sim.Result) error {
	if at := slices.IndexFunc(result.Apps, func(app *api.App) bool { return len(app.Status.Violations) > 0 }); at >= 0 {
		return fmt.Errorf("app %s was not repaired", result.Apps[at].Name)
	}
	if faults := result.Summary.StrategyFaults; faults > 0 {
		return fmt.Errorf("strategies faulted %d times", faults)
	}
	return refusal(result.Refused, nil)
}

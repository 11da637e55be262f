package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/internal/browsertest"
)

// untilDrawn is the milliseconds from the start of a navigation to the frame after its page was drawn.
const untilDrawn = `new Promise(function wait(done) {
	requestAnimationFrame(() => document.querySelector("main h1") ? requestAnimationFrame(() => done(performance.now())) : wait(done));
})`

// crowdedFleet has 300,000 placed tasks on 10,000 GPU hosts, and 10,000 that wait.
// Each task is a job of its own, which is the most that a page can have to look through.
func crowdedFleet(b *testing.B) *site {
	const placed, waiting = 300_000, 10_000
	s := newSite(b).serve()
	s.apply(fleet(10_000, api.Resources{api.CPU: 64 * api.One, api.Memory: 512 * api.Gi, api.GPU: 8 * api.One})...)
	jobs := make([]api.Object, placed+waiting)
	for i := range jobs {
		job := smallJob(i)
		if job.Size[api.GPU] = api.Quantity(1+i%3) * 100; i >= placed {
			job.Size[api.GPU] = 16 * api.One
		}
		jobs[i] = job
	}
	for batch := range slices.Chunk(jobs, 5000) {
		s.apply(batch...)
	}
	s.requireTasks(placed, waiting)
	return s
}

// churn places and deletes jobs for a while, and gives their rate.
func (s *site) churn(length time.Duration) float64 {
	jobs, refs := make([]api.Object, 1000), make([]api.Ref, 1000)
	for i := range jobs {
		jobs[i] = &api.Job{Name: fmt.Sprint("passing-", i), Size: smallJob(i).Size}
		refs[i] = jobs[i].Ref()
	}
	start, done := time.Now(), 0
	for ; time.Since(start) < length; done += len(jobs) {
		require.Equal(s.t, 1, s.apply(jobs...)[len(jobs)-1].Status.Placed)
		_, err := s.Delete(s.t.Context(), refs, api.DeleteOptions{})
		require.NoError(s.t, err)
	}
	return float64(done) / time.Since(start).Seconds()
}

// BenchmarkDashboard loads each page afresh in Chromium, and then places jobs with the
// map open and with it closed. The browser shares the server's machine.
func BenchmarkDashboard(b *testing.B) {
	const turn = 8 * time.Second
	tab := browsertest.New(b)
	s := crowdedFleet(b)
	tab.Visit(s.url)
	tab.Click("#token")
	tab.Paste(s.token)
	tab.Press("\r")
	tab.WaitForText("main h1", "Fleet")
	load := func(page string) float64 {
		tab.Visit("about:blank")
		tab.Visit(s.url + "/ui/#/" + page)
		return browsertest.Eval[float64](tab, untilDrawn)
	}

	samples := map[string][]float64{}
	note := func(metric string, value float64) { samples[metric] = append(samples[metric], value) }
	for round := 0; b.Loop(); round++ {
		note("fleet-ms", load("fleet"))
		note("queue-ms", load("queue"))
		note("other-ms", max(load("host?name=host-0"), load("job?name=job-300000"), load("queue?show=all+jobs&find=JOB-29"),
			load("reservations"), load("strategies"), load("policies"), load("events?find=host-1")))

		var rates [2]float64
		for _, open := range []int{round % 2, 1 - round%2} {
			if tab.Visit("about:blank"); open == 1 {
				load("fleet")
			}
			rates[open] = s.churn(turn)
		}
		note("closed-jobs/s", rates[0])
		note("open-over-closed", rates[1]/rates[0])
	}
	for metric, values := range samples {
		slices.Sort(values)
		b.ReportMetric((values[(len(values)-1)/2]+values[len(values)/2])/2, metric)
	}

	load("fleet")
	before := s.cpuSeconds()
	time.Sleep(2 * turn)
	b.ReportMetric(100*(s.cpuSeconds()-before)/(2*turn).Seconds(), "core-%")
	// The server stops before the browser, whose next update would fail.
	tab.Visit("about:blank")
}

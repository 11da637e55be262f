package kube_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// metrics has the series that are not zero, by name and label values. A histogram gives its count.
func (w *world) metrics(b berth) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(b.scheduler.Collectors()...)
	families, err := registry.Gather()
	require.NoError(w, err)
	series := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			name := strings.TrimPrefix(family.GetName(), "berth_kube_")
			for _, label := range m.Label {
				name += " " + label.GetValue()
			}
			series[name] = m.Gauge.GetValue() + m.Counter.GetValue() + float64(m.Histogram.GetSampleCount())
		}
	}
	maps.DeleteFunc(series, func(_ string, value float64) bool { return value == 0 })
	return series
}

func (w *world) reports(b berth, want map[string]float64) {
	w.Helper()
	w.until(func() (bool, any) {
		got := w.metrics(b)
		for name, value := range want {
			if got[name] != value {
				return false, fmt.Sprint(name, " in ", got)
			}
		}
		return true, nil
	})
}

func TestMetricsCountPodsAndCalls(t *testing.T) {
	w := newWorld(t)
	w.node("a", "cpu=2")
	b := w.start(setup{network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
		if strings.HasSuffix(r.URL.Path, "/forbidden/binding") {
			return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("no"))}, nil
		}
		return send.RoundTrip(r)
	}})
	w.pod("fits", "cpu=1")
	w.pod("large", "cpu=3")
	w.pod("larger", "cpu=4")
	w.pod("typo", "", labelled("berth/gang-size=four"))
	w.pod("stranger", "", labelled("berth/reservation=unknown"))
	w.pod("forbidden", "")
	w.reports(b, map[string]float64{
		"leader": 1, "broken_watches": 0, "pod_wait_seconds": 1, "calls_total binding done": 1, "pending_pods Undecided": 0,
		"pending_pods Unschedulable": 2, "pending_pods Unsupported": 1, "pending_pods Refused": 1, "pending_pods SchedulerError": 1,
	})
	w.remove("larger", "forbidden")
	w.node("b", "cpu=3")
	w.reports(b, map[string]float64{"pod_wait_seconds": 2, "calls_total binding done": 2, "pending_pods Unschedulable": 0, "pending_pods SchedulerError": 0})

	b.stop()
	last := w.metrics(b)
	assert.Positive(t, last["calls_total binding refused"])
	assert.Equal(t, 2+last["calls_total binding refused"], last["call_seconds binding"])
	assert.NotContains(t, last, "leader")
	assert.NotContains(t, last, "pending_pods Refused")
}

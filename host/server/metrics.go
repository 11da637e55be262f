package server

import (
	"cmp"
	"crypto/subtle"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

type metrics struct {
	handler  http.Handler
	token    []byte
	requests *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
}

func newMetrics(berth prometheus.Collector, opts Options) *metrics {
	registry := prometheus.NewRegistry()
	m := &metrics{
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8}),
		token:   []byte(opts.MetricsToken),
		requests: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "berth_http_requests_total", Help: "Requests answered, by route and status.",
		}, []string{"route", "status"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "berth_http_request_seconds", Help: "Time from a request's headers to the end of its answer.",
			Buckets: prometheus.ExponentialBuckets(0.0005, 3, 11),
		}, []string{"route"}),
	}
	registry.MustRegister(berth, m.requests, m.seconds,
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(opts.Collectors...)
	return m
}

// opensFor reports whether a request is a scrape with the token that is only for those.
func (m *metrics) opensFor(r *http.Request) bool {
	return len(m.token) > 0 && r.URL.Path == "/metrics" && subtle.ConstantTimeCompare([]byte(bearer(r)), m.token) == 1
}

// observe takes the route's pattern, never its path, which clients could vary without end.
func (m *metrics) observe(pattern string, status int, took time.Duration) {
	route := cmp.Or(pattern, "/")
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.seconds.WithLabelValues(route).Observe(took.Seconds())
}

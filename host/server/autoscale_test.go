package server

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
)

func TestPostedHistoryCountsOnceAndYieldsASuggestion(t *testing.T) {
	f := start(t, host.Options{}, Options{})
	f.call(f.admin, "POST /v1/apply?wait", `[{"kind":"Host","name":"h","capacity":{"cpu":64}},
		{"kind":"Job","name":"web","autoscale":{"min":{"count":2,"size":{"cpu":2}},"max":{"count":9,"size":{"cpu":2}}}}]`)
	var samples []string
	for i := range 500 {
		at := time.Now().Add(time.Duration(-i) * time.Minute).Format(time.RFC3339)
		samples = append(samples, fmt.Sprintf(`{"job":"web","index":%d,"time":%q,"usage":{"CPU":"800m"}}`, i%2, at))
	}
	report := `{"samples":[` + strings.Join(samples, ",") + `]}`
	assert.JSONEq(t, `{"accepted":500}`, f.call(f.admin, "POST /v1/usage", report).body)
	assert.JSONEq(t, `{"accepted":0,"ignored":{"no later than the task's last sample":500}}`, f.call(f.admin, "POST /v1/usage", report).body)

	refused := f.call(f.admin, "POST /v1/usage", `{"samples":[{"job":"web","usage":{"cpu":9}},{"job":"web","usage":{}}]}`)
	assert.Equal(t, http.StatusBadRequest, refused.status)
	assert.Contains(t, refused.body, "samples.1.usage: needs cpu, memory or disk")

	advice := parse[api.Advice](t, f.call(f.admin, "GET /v1/suggestions/web", ""))
	require.Equal(t, map[string]int{api.CPU: 500}, advice.Samples)
	assert.Equal(t, "5 × cpu=2: cpu is 40% used (ideal 20%)", advice.Decision.String())
}

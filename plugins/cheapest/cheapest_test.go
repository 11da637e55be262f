package cheapest

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestOrderOfHosts(t *testing.T) {
	host := func(cost string, freeCores float64) sdktest.Host {
		return sdktest.Host{Capacity: sdktest.Size(8, 0, 0), Free: sdktest.Size(freeCores, 0, 0), Labels: map[string]string{"cost": cost}}
	}
	bestFirst := []sdktest.Host{
		host("0", 2), host("0", 8), host("0.0101", 8), host("0.0102", 1), host("2", 3), host("2", 4), host("1e308", 8),
		host("-1", 1), host("dear", 2), {Capacity: sdktest.Size(8, 0, 0)},
	}
	scores := sdktest.Score(t, scorer{Label: "cost"}, sdktest.Scoring{Size: sdktest.Size(1, 0, 0), Hosts: bestFirst})
	for i := range scores[1:] {
		assert.Greater(t, scores[i].Value, scores[i+1].Value, "host %d", i)
	}
}

func TestAnEmptyLabelNameIsRefused(t *testing.T) {
	_, err := Definition.New([]byte(`{"label": ""}`))
	assert.ErrorContains(t, err, "label must name")
}

package api_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
)

func normalized(t *testing.T, text string) (api.Object, error) {
	object, err := api.DecodeObject([]byte(text))
	require.NoError(t, err, text)
	return api.Normalize(object)
}

func TestBadAutoscaling(t *testing.T) {
	sized := func(least, most string) string {
		return `"kind":"Job","autoscale":{"min":{"count":1,"size":{` + least + `}},"max":{"count":2,"size":{` + most + `}}}`
	}
	const job, pool = `"kind":"Job","size":{"cpu":1},"autoscale":`, `"kind":"Pool","autoscaling":`
	for fields, cause := range map[string]string{
		job + `{}`: "autoscale.min.count: 0 is out of range",
		job + `{"min":{"count":3},"max":{"count":2}}`:               "autoscale.max.count: 2 is out of range: it must be from 3 to 10000",
		job + `{"min":{"count":4,"groups":3},"max":{"count":5}}`:    "no count from 4 to 5 divides evenly",
		job + `{"min":{"count":1},"max":{"count":2}},"gang":true`:   "cannot go with gang",
		job + `{"simulated_usage":[{"after":"1h"},{"after":"1h"}]}`: "simulated_usage.1.after: must be later",
		sized(``, ``):                               "needs cpu, memory or disk to scale",
		sized(`"cpu":1`, ``):                        "autoscale.max.size.cpu: is missing",
		sized(`"cpu":2`, `"CPU":1`):                 "autoscale.max.size.cpu: 1 is below min, 2",
		sized(`"cpu":1`, `"cpu":"unlimited"`):       "autoscale.max.size.cpu: cannot be unlimited",
		sized(`"cpu":1,"gpu":1`, `"cpu":1,"gpu":2`): "autoscale.max.size.gpu: must equal min",
		pool + `{"ideal":{"cpu":70}}`:               "autoscaling.ideal.cpu: 70 is out of range",
		pool + `{"unit_price":{"gpu":1}}`:           "only cpu, memory and disk scale",
		pool + `{"interval":"1ms"}`:                 "autoscaling.interval: 1ms is out of range",
	} {
		_, err := normalized(t, `{"name":"a",`+fields+`}`)
		assert.ErrorIs(t, err, api.ErrInvalid, fields)
		assert.ErrorContains(t, err, cause)
	}
}

func TestWhatAutoscalingSetsIsIgnoredWhenApplied(t *testing.T) {
	const limits = `"min":{"count":2,"size":{"cpu":1}},"max":{"count":9,"size":{"cpu":4}}`
	written, err := normalized(t, `{"kind":"Job","name":"a","size":{"gpu":1},"autoscale":{`+limits+`}}`)
	require.NoError(t, err)
	printed, err := normalized(t, `{"kind":"Job","name":"a","count":7,"size":{"cpu":3,"gpu":1},"autoscale":{`+limits+`,"current":{"count":7}}}`)
	require.NoError(t, err)
	assert.Equal(t, written, printed)
}

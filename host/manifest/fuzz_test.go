package manifest_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

// FuzzDecode sees that any text is read or refused, and that a valid object reads back as it was written.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"kind: Host\nname: h\ncapacity: {cpu: 8, memory: 32Gi, gpu: 2}\nlabels: {rack: 1, on: 'no'}\n---\n{kind: Host, name: h, at: 1m, change: {drain: true}}",
		`[{"kind":"Job","name":"j","size":{"cpu":"500m"},"selector":{"zone":["a","b"]},"env":{"A":"x\ny"},"command":["sh"," -c"],"grace":"1h30m"}]`,
		`{"kind":"Strategy","name":"s","builtin":"pack","config":{"a":[1,2.5,null,"x"]}}` + "\r\n" + `{"kind":"Job","name":"j","delete":true}`,
		"\ufeffkind: Reservation\nname: r\ndeadline: +2h\nstages:\n- &a {count: 2, size: {gpu: 1}, duration: 1h}\n- {<<: *a, gang: 2}",
		"{kind: Pool, name: p, limits: {'*': {cpu: 9}}, buffer: {cpu: 0.1}, autoscaling: {damping: 0.2}, provisioning: {provider: x, spare: [{count: 1, size: {cpu: 1}}]}}",
		"{kind: App, name: a, resources: {cpu: {reserve: 2}}, packages: {p: {memory: 1G}}}\n---\n{kind: Flavor, name: f, size: {cpu: 2}, price: 0.5}",
		"{kind: Job, name: j, size: {cpu: 1}, autoscale: {min: {count: 1}, max: {count: 4}}}",
	} {
		_, err := manifest.Decode("seed", bytes.NewBufferString(seed))
		require.NoError(f, err)
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		entries, err := manifest.Decode("input", bytes.NewReader(text))
		if err != nil {
			require.ErrorIs(t, err, api.ErrInvalid)
		}
		for _, entry := range entries {
			if object, err := api.Normalize(entry.Object); err == nil {
				requireReadsBack(t, object)
			}
		}
	})
}

func requireReadsBack(t *testing.T, object api.Object) {
	var asYAML bytes.Buffer
	require.NoError(t, manifest.WriteYAML(&asYAML, []manifest.Entry{{Object: object}}))
	asJSON, err := json.Marshal(object)
	require.NoError(t, err)
	for _, text := range []string{asYAML.String(), string(asJSON)} {
		entries, err := manifest.Decode("output", bytes.NewBufferString(text))
		require.NoError(t, err, text)
		again, err := api.Normalize(entries[0].Object)
		require.NoError(t, err, text)
		got, err := json.Marshal(again)
		require.NoError(t, err)
		require.Equal(t, string(asJSON), string(got), text) //nolint:testifylint // JSONEq would round large numbers
	}
}

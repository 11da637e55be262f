package e2e

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func (s *site) post(path string, body io.Reader, length int64) (status int, answer string) {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.url+path, body)
	require.NoError(s.t, err)
	req.ContentLength = length
	req.Header.Set("Authorization", "Bearer "+s.token)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(s.t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(s.t, err)
	return resp.StatusCode, string(text)
}

func aliasBomb() string {
	bomb := "kind: Job\nname: bomb\nlabels:\n  a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for level := 1; level < 12; level++ {
		bomb += fmt.Sprintf("  a%d: &a%[1]d [%s]\n", level, strings.Repeat(fmt.Sprintf("*a%d, ", level-1), 9))
	}
	return bomb
}

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t).serve()
	before := s.seq()
	refused := func(cause string, args ...string) {
		output, status := s.run(args...)
		assert.Equal(t, 1, status, output)
		assert.Regexp(t, cause, output)
	}

	for object, cause := range map[string]string{
		`{"kind":"Host","name":"h","capacity":{"memory":"50E"}}`:         `memory.*50E`,
		`{"kind":"Job","name":"j","size":{"cpu":-1}}`:                    `cpu.*negative`,
		`{"kind":"Job","name":"j","size":{"gpu":1.5}}`:                   `gpu.*1\.5`,
		`{"kind":"Job","name":"j","size":{"cpu":1},"prioirty":1}`:        `prioirty.*priority`,
		`{"kind":"Job","name":"j","size":{"cpu":1},"count":1000000000}`:  `count.*1000000000`,
		`{"kind":"Strategy","name":"s","module":"bm90IGEgbW9kdWxlIQ=="}`: `not a.* WebAssembly module`,
	} {
		status, answer := s.post("/v1/apply", strings.NewReader("["+object+"]"), -1)
		assert.Equal(t, http.StatusOK, status)
		assert.Regexp(t, `"ok":false,"reasons":\[".*`+cause, answer)
		refused(cause, "apply", "-f", s.write("bad.json", object))
	}
	refused(`bomb\.yaml.*alias`, "apply", "-f", s.write("bomb.yaml", aliasBomb()))
	refused(`not a.* WebAssembly module`, "strategy", "use", "scorer", s.write("text.wasm", "no module"))

	for _, length := range []int64{1 << 30, -1} {
		sparse, err := os.Open(s.write("huge.json", "["))
		require.NoError(t, err)
		require.NoError(t, os.Truncate(sparse.Name(), 1<<30))
		status, answer := s.post("/v1/apply", sparse, length)
		assert.Equal(t, http.StatusRequestEntityTooLarge, status)
		assert.Contains(t, answer, "64 MiB")
	}
	assert.Equal(t, before, s.seq())
}

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// publish serves a signed module as an artifact of a registry on loopback, and returns its reference.
func publish(t *testing.T, module, signature []byte) (ref string, registry *httptest.Server) {
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	content := map[string][]byte{}
	layer := func(mediaType string, data []byte) string {
		content["sha256:"+digest(data)] = data
		return fmt.Sprintf(`{"mediaType":%q,"digest":"sha256:%s","size":%d}`, mediaType, digest(data), len(data))
	}
	manifest := fmt.Appendf(nil, `{"schemaVersion":2,"layers":[%s,%s]}`, layer("application/wasm", module), layer("application/vnd.berth.signature.v1", signature))
	content["sha256:"+digest(manifest)] = manifest
	registry = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		data := content[path.Base(req.URL.Path)]
		w.Header().Set("Content-Type", manifestType)
		w.Header().Set("Content-Length", fmt.Sprint(len(data)))
		_, _ = w.Write(data)
	}))
	t.Cleanup(registry.Close)
	return fmt.Sprintf("oci://%s/team/mine@sha256:%s", registry.Listener.Addr(), digest(manifest)), registry
}

func TestASignedModuleComesFromARegistryOnce(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	module := s.build("mine.wasm", "../plugins/spread/cmd")
	signed := strings.Fields(s.berth("plugin", "sign", "mine.wasm"))
	signer := signed[len(signed)-1]
	s.write("policy/plugin.rego", fmt.Sprintf("package berth.plugin\n\ndeny contains \"not ours\" if input.signer != %q\n", signer))
	s.serve("--policy", "policy")

	unsigned, _ := publish(t, module, []byte("\n"))
	output, status := s.run("strategy", "use", "scorer", unsigned)
	assert.Equal(t, 1, status)
	assert.Contains(t, output, "not ours")

	ref, registry := publish(t, module, []byte(s.read("mine.wasm.sig")))
	assert.Contains(t, s.berth("strategy", "use", "scorer", ref), "is now mine")
	registry.Close()
	assert.Error(t, s.stop(os.Kill))
	s.serve("--policy", "policy")
	scorer := s.scorer()
	assert.Equal(t, []string{"mine", digest(module), signer, "healthy"}, []string{scorer.Name, scorer.SHA256, scorer.Signer, string(scorer.Health)})
}

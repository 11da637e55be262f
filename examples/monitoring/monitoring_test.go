package monitoring_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/server"
	"github.com/berth-scheduler/berth/sdk"
)

type rule struct {
	Record string `yaml:"record"`
	Expr   string `yaml:"expr"`
}

type group struct {
	Name  string `yaml:"name"`
	Rules []rule `yaml:"rules"`
}

type ruleFile struct {
	Groups []group `yaml:"groups"`
}

func read(t *testing.T, name string) []byte {
	content, err := os.ReadFile(name)
	require.NoError(t, err)
	return content
}

func alertQueries(t *testing.T) (queries []string) {
	var file ruleFile
	require.NoError(t, yaml.Unmarshal(read(t, "alerts.yaml"), &file))
	for _, rule := range file.Groups[0].Rules {
		queries = append(queries, rule.Expr)
	}
	require.NotEmpty(t, queries)
	return queries
}

func panelQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(t, json.Unmarshal(read(t, "grafana.json"), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.ReplaceAll(target.Expr, "$__rate_interval", "1m"))
		}
	}
	require.NotEmpty(t, queries)
	return queries
}

// scrape gives the metrics of a server that has placed, shadowed and refused something.
func scrape(t *testing.T) string {
	berth, err := host.Open(t.Context(), host.Options{Strategies: []api.UseStrategy{{Slot: api.Slot{Role: sdk.RoleScorer}, Name: "spread", Shadow: true}}})
	require.NoError(t, err)
	defer berth.Close()
	core := api.Resources{api.CPU: api.One}
	_, err = berth.Apply(t.Context(), []api.Object{&api.Host{Name: "h", Capacity: core}, &api.Job{Name: "j", Size: core}, &api.Job{}}, api.ApplyOptions{Wait: true})
	require.NoError(t, err)
	token, err := berth.CreateToken(t.Context(), api.TokenRequest{User: "prometheus", Role: api.RoleViewer})
	require.NoError(t, err)

	handler, request := server.New(berth, server.Options{}), httptest.NewRequest(http.MethodGet, "/metrics", nil)
	request.Header.Set("Authorization", "Bearer "+token.Secret)
	handler.ServeHTTP(httptest.NewRecorder(), request)
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, request)
	return answer.Body.String()
}

var (
	metricName = regexp.MustCompile(`\b(?:berth|go|process)_\w+`)
	// A selector may be summed by labels, through a rate.
	selector  = regexp.MustCompile(`(?:by \(([^)]*)\) \((?:rate\()?)?(berth_\w+)\{([^}]*)\}`)
	labelName = regexp.MustCompile(`(?:^|, )(\w+)`)
)

func TestEveryMetricAndLabelThatIsNamedExists(t *testing.T) {
	metrics := scrape(t)
	sample := func(name string) string { return regexp.MustCompile(`(?m)^` + name + `[{ ].*`).FindString(metrics) }
	for _, file := range []string{"alerts.yaml", "alerts_test.yaml", "grafana.json"} {
		for _, name := range metricName.FindAllString(string(read(t, file)), -1) {
			assert.NotEmpty(t, sample(name), "%s names %s", file, name)
		}
	}
	for _, query := range append(alertQueries(t), panelQueries(t)...) {
		for _, parts := range selector.FindAllStringSubmatch(query, -1) {
			for _, label := range labelName.FindAllStringSubmatch(parts[1]+", "+parts[3], -1) {
				if addedByPrometheus := label[1] == "job" || label[1] == "instance"; !addedByPrometheus {
					assert.Regexp(t, `[{,]`+label[1]+`=`, sample(parts[2]), query)
				}
			}
		}
	}
}

func promtool(t *testing.T, args ...string) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") != "true" {
		t.Skip("promtool is not on PATH: .ci/browser-programs installs it")
	}
	output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestEachAlertFiresWhenItShould(t *testing.T) {
	promtool(t, "test", "rules", "alerts_test.yaml")
}

func TestPrometheusReadsItsSettingsAndThePanelsQueries(t *testing.T) {
	promtool(t, "check", "config", "--syntax-only", "prometheus.yaml")

	panels := group{Name: "panels"}
	for _, query := range panelQueries(t) {
		panels.Rules = append(panels.Rules, rule{"panel", query})
	}
	text, err := yaml.Marshal(ruleFile{[]group{panels}})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "panels.yaml")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	promtool(t, "check", "rules", "--lint=none", path)
}

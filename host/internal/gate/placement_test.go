package gate

import (
	"strconv"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate/input"
	"github.com/berth-scheduler/berth/host/internal/gate/sandbox"
)

const placementData = `{"label": "a", "config": {"label": "b"}, "off": false, "none": [], "names": ["a", "b"]}`

const placementHelpers = `package berth.lib
machine := input.host
tags := machine.labels
key := lower(upper(data.label))
chosen := input.job.labels.a
label(object, name) := object.labels[name]
same(x, x)
pair([x, y]) if x == y
first(object) := object.labels.a if object.labels.a else := object.labels.b
default pool := "none"
pool := input.host.pool if input.host.labels.b == "1"
seen contains name if some name, _ in input.host.labels
by[name] := value if { some name in data.names; value := input.job.labels[name] }
`

func placementOf(tb testing.TB, body string) *Placement {
	tb.Helper()
	rules := placement + "import data.berth.lib\nunused := lib.key\ndeny contains \"no\" if {\n" + body + "\n}"
	return mustCompile(tb, rules, placementHelpers, placementData).Placement()
}

func TestKeysHoldJustWhatIsRead(t *testing.T) {
	const one, other, both = `{"labels": {"a": "1"}}`, `{"labels": {"b": "2"}}`, `{"labels": {"a": "1", "b": "2"}}`
	host := hostOf(t, "h", `{"a": "1", "b": "2"}`)
	for body, want := range map[string]string{
		`input.job.owner == "x"`:                               "",
		`input.host.labels.a == "x"`:                           one,
		`not input.host.labels["b"]`:                           other,
		`h := input.host; l := h.labels; l.a`:                  one,
		`object.get(input.host.labels, "a", "") == "x"`:        one,
		`object.get(input, ["host", "labels", "b"], 0)`:        other,
		`input.host.labels[data.label]`:                        one,
		`c := data.config; input.host.labels[c.label]`:         other,
		`input.host.labels[lib.key]`:                           one,
		`lib.tags.b`:                                           other,
		`lib.label(input.host, "a")`:                           one,
		`count([1 | input.host.labels.a]) > 0`:                 one,
		`input.job.gang; data.off; input.host.labels.a`:        "",
		`input.host.labels[input.job.owner]`:                   both,
		`count(input.host.labels) > 1`:                         both,
		`"a" in lib.seen`:                                      both,
		`input.host.labels[data.label] with data.label as "b"`: both,
	} {
		read := ""
		if paths := placementOf(t, body).host; paths != nil {
			read = input.Build(host, paths).String()
		}
		assert.Equal(t, want, read, body)
	}
	assert.Nil(t, placementOf(t, `some x in data.none; input.host.labels[x]`))
}

// conditions each read the input in another way. # is a number that keeps variables apart.
var conditions = []string{
	`input.host.labels.a == input.job.labels.a`, `not input.host.labels.b`, `input.job.owner != "1"`,
	`input.job.size.cpu > 1`, `input.job.env.a == "1"`, `e# := input.job.env; not e#.a`, `input.job.max_retries`,
	`h# := input.host; h#.labels.b == "2"`, `input.host.labels = l#; l# = input.job.labels`,
	`x# = y#; y# = input.host.labels; x#.a`, `{"a": v#} = input.host.labels; v# == "1"`,
	`object.get(input.host.labels, "c", input.job.owner) == "1"`, `object.get(input.job, ["env", "a"], "1") == "1"`,
	`object.get(input.job, "labels", {}).b`, `object.get(input.host, [], {}).pool == "1"`,
	`input.host.labels[input.job.labels.a]`, `input.host.labels[k#] == "1"; k# = "b"`, `input.host.labels[data.label] == "1"`,
	`k# := data.config.label; input.job.labels[k#]`, `some n# in data.names; input.host.labels[n#] == "2"`,
	`input[_].labels.c == "1"`, `some side# in input; side#.pool == "1"`, `walk(input.job, [_, "a"])`,
	`count([1 | k = "a"; input.host.labels[k]]) != count([1 | input.host.labels[k]])`,
	`every k#, v# in input.job.labels { input.host.labels[k#] == v# }`, `every n# in ["a"] { input.host.labels[n#] }`,
	`l# := input.host.labels; count({v | v := l#[_]}) > 1`, `l# := input.host.labels; [l#][0].c`,
	`lib.tags.c`, `count(lib.tags) == 1`, `lib.machine.pool == "1"`, `lib.chosen == "1"`, `input.host.labels[lib.chosen]`,
	`lib.label(input.job, lib.key) == lib.label(input.host, "b")`, `lib.label(input.host, input.job.owner)`,
	`lib.same(input.job.labels, input.host.labels)`, `lib.pair([input.job.pool, input.host.pool])`,
	`lib.first(input.host) == "1"`, `not lib.first(input.job)`, `lib.pool == "1"`, `lib.seen.c`, `lib.by.b == "2"`,
	`data.berth.lib[r#] == "2"`, `lib.tags.a with input.host as input.job`, `lib.label(input.host, "a") with lib.label as lib.same`,
	`input.host.labels[lib.key] with data.label as "c"`, `to_number(input.job.labels.c) > 1`, `not data.off`,
	`$"{input.host.labels.c}" == "1"`, `input.job.selector.a[_] == input.host.labels.a`,
}

func TestEqualKeysGiveEqualVerdicts(t *testing.T) {
	word := rapid.SampledFrom([]string{"1", "2", "a"})
	labels := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c"}), word, 0, 3)
	jobs := rapid.Custom(func(t *rapid.T) *api.Job {
		return &api.Job{
			Owner: word.Draw(t, "owner"), Pool: word.Draw(t, "pool"), Labels: labels.Draw(t, "labels"), Env: labels.Draw(t, "env"),
			Size:     api.Resources{"cpu": api.Quantity(rapid.IntRange(1, 2).Draw(t, "cpu")) * api.One},
			Selector: api.Selector{"a": {word.Draw(t, "selected")}}, MaxRetries: rapid.Ptr(rapid.Just(1), true).Draw(t, "retries"),
		}
	})
	hosts := rapid.Custom(func(t *rapid.T) *api.Host {
		return &api.Host{Pool: word.Draw(t, "pool"), Labels: labels.Draw(t, "labels")}
	})
	check := func(rt require.TestingT, picked []string, jobs []*api.Job, hosts []*api.Host) {
		var body string
		for i, condition := range picked {
			body += strings.ReplaceAll(condition, "#", strconv.Itoa(i)) + "\n"
		}
		p := placementOf(t, body)
		// The reference is given the whole input, and computes every rule afresh.
		reference := placementOf(t, body).set.gates[api.GatePlacement]
		reference.reads, reference.folded = input.All, topdown.NewVirtualCache()
		reference.budget = &sandbox.Budget{Steps: 1e6, Bytes: 1 << 30, Deadline: lastResort}
		byKeys := map[[2]string]api.Verdict{}
		for _, job := range jobs {
			for _, host := range hosts {
				keys := [2]string{p.JobKey(job), p.HostKey(host)}
				if _, cached := byKeys[keys]; !cached {
					byKeys[keys] = p.Check(job, host)
				}
				require.Equal(rt, reference.verdict(t.Context(), placementInput{job, host}, 0), byKeys[keys], "%s\n%+v\n%+v", body, job, host)
			}
		}
	}
	for seed, condition := range conditions {
		check(t, []string{condition}, rapid.SliceOfN(jobs, 12, 12).Example(seed), rapid.SliceOfN(hosts, 12, 12).Example(seed))
	}
	rapid.Check(t, func(rt *rapid.T) {
		check(rt, rapid.SliceOfN(rapid.SampledFrom(conditions), 2, 3).Draw(rt, "conditions"),
			rapid.SliceOfN(jobs, 6, 6).Draw(rt, "jobs"), rapid.SliceOfN(hosts, 6, 6).Draw(rt, "hosts"))
	})
}

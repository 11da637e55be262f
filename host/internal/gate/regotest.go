package gate

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/tester"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate/sandbox"
)

const testTimeout = 30 * time.Second

// TestResult is the outcome of one Rego test.
type TestResult struct {
	// Name is the test's package and rule.
	Name    string `json:"name"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Skipped bool   `json:"skipped,omitempty"`
	// Failure says why the test failed, if it did.
	Failure string `json:"failure,omitempty"`
	// Output is what it printed.
	Output string `json:"output,omitempty"`
}

// CheckTests compiles a set together with its tests.
func CheckTests(set api.PolicySet) error {
	src, modules, err := parseWithTests(set)
	if err == nil {
		_, err = src.compile(modules)
	}
	return err
}

func parseWithTests(set api.PolicySet) (*source, map[string]*ast.Module, error) {
	src, err := readSource(set)
	if err != nil {
		return nil, nil, err
	}
	modules, err := src.parse(slices.Sorted(maps.Keys(set.Modules)))
	return src, modules, err
}

// RunTests runs a set's test_ rules, or those whose names match a regular expression.
func RunTests(ctx context.Context, set api.PolicySet, match string) ([]TestResult, error) {
	src, modules, err := parseWithTests(set)
	if err != nil {
		return nil, err
	}
	store := src.newStore()
	txn, err := store.NewTransaction(ctx)
	if err != nil {
		return nil, err
	}
	defer store.Abort(ctx, txn)
	outcomes, err := sandbox.NewTestRunner(src.newCompiler()).
		SetStore(store).SetModules(modules).Filter(match).SetTimeout(testTimeout).RunTests(ctx, txn)
	if err != nil {
		var found problems
		found.addOPA("tests", err)
		return nil, found.err()
	}
	results := []TestResult{}
	for o := range outcomes {
		results = append(results, TestResult{
			Name: strings.TrimPrefix(o.Package, "data.") + "." + o.Name, File: o.Location.File, Line: o.Location.Row,
			Skipped: o.Skip, Failure: failureOf(o), Output: string(o.Output),
		})
	}
	slices.SortFunc(results, func(a, b TestResult) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return results, ctx.Err()
}

func failureOf(o *tester.Result) string {
	if o.Error != nil {
		return sandbox.Plain(o.Error.Error())
	}
	if !o.Fail {
		return ""
	}
	var cases []string
	for path, sub := range o.SubResults.Iter {
		if sub.Fail && len(sub.SubResults) == 0 {
			cases = append(cases, strings.Join(path, "/"))
		}
	}
	if len(cases) > 0 {
		return "these cases do not hold: " + strings.Join(cases, ", ")
	}
	return "it does not hold"
}

package gate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate/input"
	"github.com/berth-scheduler/berth/host/internal/gate/sandbox"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

// The rules that Berth asks a gate's package for.
const (
	denyRule       = "deny"
	warnRule       = "warn"
	dataErrorsRule = "data_errors"
)

const (
	maxMessages     = 50
	maxMessageBytes = 2048
	// heavyAtOnce is how many costly evaluations of one gate may run at a time.
	heavyAtOnce = 2
	// lastResort stops only what would otherwise take hours, so load does not reach it.
	lastResort = time.Minute
)

var loadBudget = sandbox.Budget{Steps: 5_000_000, Bytes: 128 << 20, Deadline: lastResort}

func budgetOf(gate api.Gate, simulated bool) *sandbox.Budget {
	budget := &sandbox.Budget{Steps: 250_000, Bytes: 32 << 20, Deadline: 5 * time.Second, Heavy: make(chan struct{}, heavyAtOnce)}
	if gate == api.GatePlacement || gate == api.GateDecision { // these hold up the loop
		budget = &sandbox.Budget{Steps: 50_000, Bytes: 8 << 20, Deadline: 2 * time.Second}
	}
	if simulated {
		budget.Deadline = lastResort
	}
	return budget
}

// query asks one gate.
type query struct {
	*program
	gate   api.Gate
	body   ast.Body
	reads  *input.Paths
	budget *sandbox.Budget
}

func packageOf(gate api.Gate) ast.Ref {
	return berthRoot.Append(ast.StringTerm(string(gate)))
}

func ruleOf(gate api.Gate, name string) ast.Ref {
	return packageOf(gate).Append(ast.StringTerm(name))
}

func (q *query) verdict(ctx context.Context, in document, now api.Time) (verdict api.Verdict) {
	err := metered(ctx, q.budget, func(meter *sandbox.Meter) error {
		result, err := q.eval(ctx, q.body, meter, input.Build(in, q.reads), now)
		if err != nil {
			return err
		}
		if verdict.Deny, err = messages(denyRule, result[denyRule]); err != nil {
			return err
		}
		verdict.Warn, err = messages(warnRule, result[warnRule])
		return err
	})
	if err != nil {
		message := shorten(fmt.Sprintf("the %s policy failed: %v", q.gate, err))
		return api.Verdict{Deny: []string{message}, Failed: true, TimedOut: errors.Is(err, sandbox.ErrDeadline)}
	}
	return verdict
}

var msgKey = ast.StringTerm("msg")

// messages reads a set of strings, or of objects with a msg as Gatekeeper and conftest have them.
func messages(rule string, entries *ast.Term) ([]string, error) {
	if entries == nil {
		return nil, nil
	}
	var texts []string
	for _, entry := range entries.Value.(ast.Set).Slice() {
		if object, ok := entry.Value.(ast.Object); ok && object.Get(msgKey) != nil {
			entry = object.Get(msgKey)
		}
		text, ok := entry.Value.(ast.String)
		if !ok {
			return nil, fmt.Errorf("%s holds a value of type %s, but %s", rule, ast.ValueName(entry.Value), wantedEntry)
		}
		if text == "" {
			text = "a rule gave no message"
		}
		texts = append(texts, shorten(string(text)))
	}
	slices.Sort(texts)
	if texts = slices.Compact(texts); len(texts) > maxMessages {
		return append(slices.Clone(texts[:maxMessages]), fmt.Sprintf("and %d more", len(texts)-maxMessages)), nil
	}
	return slices.Clip(texts), nil
}

const wantedEntry = `each entry must be a string, or an object with a string "msg"`

func shorten(message string) string { return tree.Shorten(message, maxMessageBytes) }

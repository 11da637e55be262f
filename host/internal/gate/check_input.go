package gate

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate/input"
	"github.com/berth-scheduler/berth/host/internal/gate/sandbox"
	"github.com/berth-scheduler/berth/host/internal/gate/trace"
)

// checkInput holds a gate's rules, and the helpers that they use, against that gate's schema.
func (p *problems) checkInput(c *ast.Compiler, gate api.Gate, roots []*ast.Rule) {
	if len(roots) == 0 {
		return
	}
	schema, rules := schemaOf(gate), trace.Reachable(c, roots)
	// OPA's checker loses the input at a function call, and the trace in a loop.
	for _, read := range trace.Input(c, roots, nil).Reads {
		p.checkRead(gate, schema, read)
	}
	var generic any
	if err := json.Unmarshal(Schema(gate), &generic); err != nil {
		p.add(nil, "the %s schema: %v", gate, err)
	}
	schemas := ast.NewSchemaSet()
	schemas.Put(ast.SchemaRootRef, generic)
	for _, e := range sandbox.NewCompiler().WithSchemas(schemas).PassesTypeCheckRules(rules) {
		if !p.has(e.Location) {
			p.add(e.Location, "%s", explain(e))
		}
	}
	for _, rule := range rules {
		if at := trace.Clock(rule); at != nil && schema.Field("now") == nil {
			p.add(at, "time.now_ns is not available to the %s gate, whose input has no time", gate)
		}
		isVerdict := rule.Ref().Equal(ruleOf(gate, denyRule)) || rule.Ref().Equal(ruleOf(gate, warnRule))
		if isVerdict && rule.Head.Key != nil && !p.has(rule.Location) && !mayBeMessage(entryType(c.TypeEnv, rule)) {
			p.add(rule.Location, "%s has the wrong shape: %s", rule.Head.Ref(), wantedEntry)
		}
	}
}

func (p *problems) checkRead(gate api.Gate, schema *input.Schema, read trace.Read) {
	path := "input"
	for _, name := range read.Path {
		path += "." + name
		field := schema.Field(name)
		if field == nil {
			p.add(read.At, "the %s gate has no %s%s", gate, path, suggest(name, schema.Names()))
			return
		}
		if meant := misspeltResource(name); meant != "" && schema.ByResource() {
			p.add(read.At, "the %s gate has no %s; did you mean %s?", gate, path, meant)
			return
		}
		schema = field
	}
	if hint, impossible := mismatch(schema, read.Against); impossible {
		p.add(read.At, "%s is never %s; %s", path, read.Against, hint)
	}
}

// misspeltResource returns the resource that a name has in another letter case,
// or memory with its letters out of order. Any other name may be a real resource's.
func misspeltResource(name string) (meant string) {
	lower := strings.ToLower(name)
	if slices.Equal(slices.Sorted(slices.Values([]byte(lower))), slices.Sorted(slices.Values([]byte(api.Memory)))) {
		lower = api.Memory
	}
	if lower != name && slices.Contains([]string{api.CPU, api.Memory, api.GPU}, lower) {
		return lower
	}
	return ""
}

// mismatch reports whether a field cannot hold the value that it is compared with.
func mismatch(schema *input.Schema, value ast.Value) (hint string, impossible bool) {
	kinds := schema.Types()
	if value == nil || slices.Contains(kinds, "") {
		return "", false
	}
	text, isText := value.(ast.String)
	word, near := nearest(string(text), schema.Words())
	switch {
	case value.Compare(ast.Null{}) == 0:
		return "a field without a value is absent, so test it with not", true
	case !slices.Contains(kinds, ast.ValueName(value)):
		return "it is of type " + strings.Join(kinds, " or "), true
	case isText && slices.Contains(kinds, "number") && word != string(text):
		return "a quantity is a number, which units.parse makes of a string", true
	}
	// A word that is not near a known one may belong to a later version.
	return fmt.Sprintf("did you mean %q?", word), text != "" && near && word != string(text)
}

// entryType is the type of what one rule adds to its set, as far as can be told.
func entryType(env *ast.TypeEnv, rule *ast.Rule) types.Type {
	if _, isVar := rule.Head.Key.Value.(ast.Var); isVar {
		if set, ok := env.GetByRef(rule.Ref()).(*types.Set); ok {
			return set.Of()
		}
	}
	return env.GetByValue(rule.Head.Key.Value)
}

func mayBeMessage(t types.Type) bool {
	switch t := t.(type) {
	case nil, types.String:
		return true
	case types.Any:
		return len(t) == 0 || slices.ContainsFunc(t, mayBeMessage)
	case *types.Object:
		if msg := t.Select("msg"); msg != nil {
			return mayBeMessage(msg)
		}
		// A field whose value is a variable has no type yet.
		return slices.Contains(t.Keys(), any("msg")) || t.DynamicProperties() != nil
	}
	return false
}

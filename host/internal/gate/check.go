package gate

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/gate/input"
	"github.com/berth-scheduler/berth/host/internal/gate/sandbox"
	"github.com/berth-scheduler/berth/host/internal/gate/trace"
)

var berthRoot = ast.MustParseRef("data.berth")

// check finds what would otherwise be a rule that silently never fires.
func (l *loader) check(used []*ast.Rule) error {
	var found problems
	for _, gate := range Gates() {
		roots := gateRules(l.plain, gate)
		for _, rule := range roots {
			l.checkShape(&found, rule)
		}
		found.checkInput(l.plain, gate, roots)
	}
	l.checkPackages(&found, used)
	l.checkReferences(&found, used)
	return found.err()
}

// likeVerdict matches the names that other tools would enforce, and slips for deny and warn.
var likeVerdict = regexp.MustCompile(`(?i)^(allow|(deny|denies|denied|warn|warnings?|violations?)(_.*)?|[deny]{4,5}s?|[warn]{4,5}s?)$`)

func (l *loader) checkShape(found *problems, rule *ast.Rule) {
	ref := rule.Ref()
	if len(ref) <= len(berthRoot)+1 {
		found.add(rule.Location, "%s must be a package", dotted(ref))
		return
	}
	name := dotted(ref[len(berthRoot)+1:][:1])
	switch {
	case name != denyRule && name != warnRule && name != dataErrorsRule:
		if likeVerdict.MatchString(name) && len(rule.Head.Args) == 0 && len(l.plain.Graph.Dependents(rule)) == 0 {
			found.add(rule.Location, "nothing reads %s: a gate is asked only for deny and warn", name)
		}
	case rule.Head.RuleKind() != ast.MultiValue || len(ref) != len(berthRoot)+2:
		found.add(rule.Location, "%s must be a set of messages: write `%[1]s contains \"why\" if { … }`", name)
	case name == dataErrorsRule && !l.fixed[rule]:
		found.add(rule.Location, "%s is asked when the set loads, so it cannot read the input or the time", name)
	}
}

// dotted writes a reference as a package name is written.
func dotted(ref ast.Ref) string {
	var parts []string
	for _, part := range ref {
		if !part.Equal(ast.DefaultRootDocument) {
			parts = append(parts, strings.Trim(part.String(), `"`))
		}
	}
	return strings.Join(parts, ".")
}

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

// checkPackages refuses a package that looks as if it should be enforced, and is not.
func (l *loader) checkPackages(found *problems, used []*ast.Rule) {
	inUse := map[string]bool{}
	var gates []string
	for _, gate := range Gates() {
		gates = append(gates, dotted(packageOf(gate)))
		inUse[dotted(packageOf(gate))] = true
	}
	for _, rule := range used {
		inUse[dotted(rule.Module.Package.Path)] = true
	}
	for _, file := range l.files {
		pkg := l.plain.Modules[file].Package
		name := dotted(pkg.Path)
		_, near := nearest(name, gates)
		denies := len(l.plain.GetRulesExact(pkg.Path.Append(ast.StringTerm(denyRule)))) > 0
		meant := pkg.Path.HasPrefix(berthRoot) || near || denies && (len(used) == 0 || slices.Contains(gates, "berth."+name))
		if meant && !inUse[name] {
			found.add(pkg.Location, "package %s is not a gate, and no gate uses it%s", name, suggest(name, gates))
		}
	}
}

// checkReferences refuses a reference into Berth's packages that leads nowhere.
func (l *loader) checkReferences(found *problems, used []*ast.Rule) {
	eachDataRef(used, func(ref ast.Ref, at *ast.Location) {
		if !ref.HasPrefix(berthRoot) || len(trace.Rules(l.plain, ref)) > 0 || l.data.Get(berthRoot[1]) != nil {
			return
		}
		found.add(at, "no rule defines %s", ref.GroundPrefix())
	})
}

func eachDataRef(rules []*ast.Rule, visit func(ast.Ref, *ast.Location)) {
	for _, rule := range rules {
		ast.WalkTerms(rule, func(term *ast.Term) bool {
			if ref, ok := term.Value.(ast.Ref); ok && ref.HasPrefix(ast.DefaultRootRef) {
				at := term.Location
				if at == nil {
					at = rule.Location
				}
				visit(ref, at)
			}
			return false
		})
	}
}

// checkAnnotations refuses a schema that would have to be fetched. Others are
// left for editors: Berth checks with its own.
func (p *problems) checkAnnotations(module *ast.Module) {
	for _, annotations := range module.Annotations {
		for _, schema := range annotations.Schemas {
			if definition, _ := json.Marshal(schema.Definition); outsideRef.Match(definition) {
				p.add(annotations.Location, "a schema's $ref cannot point outside the file: policies have no network")
			}
		}
	}
}

var outsideRef = regexp.MustCompile(`"\$ref":"[^#]`)

package trace

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// binding is what is known of a term: that it is a part of the input, a
// constant, or undefined. The zero value knows nothing.
type binding struct {
	isInput   bool
	path      []string
	value     *ast.Term
	undefined bool
}

// String tells bindings apart, without writing out a large constant.
func (b binding) String() string {
	return fmt.Sprintf("%t %q %p %t", b.isInput, b.path, b.value, b.undefined)
}

func (b binding) isFalse() bool { return b.value != nil && ast.Boolean(false).Equal(b.value.Value) }

func (s scope) fresh(term *ast.Term) (ast.Var, bool) {
	v, isVar := term.Value.(ast.Var)
	_, met := s[v]
	return v, isVar && !met && !ast.ReservedVars.Contains(v)
}

func (t *tracer) resolve(vars scope, term *ast.Term) binding {
	switch v := term.Value.(type) {
	case ast.Var:
		return t.resolve(vars, ast.RefTerm(term))
	case ast.Ref:
		if path, exact, ok := t.locate(vars, v); ok {
			if exact {
				return binding{isInput: true, path: path}
			}
			return binding{}
		}
		return t.constant(vars, v)
	}
	if ast.IsConstant(term.Value) {
		return binding{value: term}
	}
	return binding{}
}

// locate returns the path into the input that a reference starts with, and whether that is all of it.
func (t *tracer) locate(vars scope, ref ast.Ref) (path []string, exact, ok bool) {
	start, keys := binding{isInput: true}, ref[1:]
	if ref.HasPrefix(ast.DefaultRootRef) {
		start, keys = t.renamed(ref)
	} else if !ref.HasPrefix(ast.InputRootRef) {
		head, _ := ref[0].Value.(ast.Var)
		start = vars[head]
	}
	if !start.isInput {
		return nil, false, false
	}
	path = slices.Clone(start.path)
	for _, key := range keys {
		name, known := t.word(vars, key)
		if !known {
			return path, false, true
		}
		path = append(path, name)
	}
	return path, true, true
}

// renamed looks through a rule such as job := input.job, and returns the keys that follow its name.
func (t *tracer) renamed(ref ast.Ref) (binding, ast.Ref) {
	rules := t.compiler.GetRulesForVirtualDocument(ref.GroundPrefix())
	if t.opaque || len(rules) != 1 {
		return binding{}, nil
	}
	rule := rules[0]
	b, done := t.renames[rule]
	if !done {
		b = t.renaming(rule)
		t.renames[rule] = b
	}
	if !b.isInput {
		return binding{}, nil
	}
	return b, ref[len(rule.Ref()):]
}

func (t *tracer) renaming(rule *ast.Rule) binding {
	if rule.Else != nil || !Complete(rule) {
		return binding{}
	}
	defer func(at *ast.Location) { t.at = at }(t.at)
	vars := scope{}
	for _, expr := range rule.Body {
		t.at = expr.Location
		always := plainExpr(expr) && expr.String() == "true"
		if !always && !t.binds(vars, expr) {
			return binding{}
		}
	}
	return t.resolve(vars, rule.Head.Value)
}

// Complete reports whether a rule gives one value to a fixed name.
func Complete(rule *ast.Rule) bool {
	return len(rule.Head.Args) == 0 && rule.Head.RuleKind() == ast.SingleValue && rule.Ref().IsGround()
}

// constant resolves a reference into data or into a constant variable.
func (t *tracer) constant(vars scope, ref ast.Ref) binding {
	known := ast.Ref{ref[0]}
	for _, key := range ref[1:] {
		value := t.resolve(vars, key).value
		if value == nil {
			break
		}
		known = append(known, value)
	}
	b := t.lookup(vars, known)
	if len(known) == len(ref) || b.undefined {
		return b
	}
	if b.value != nil && t.constants != nil {
		items, ok := b.value.Value.(interface{ Len() int })
		return binding{undefined: ok && items.Len() == 0}
	}
	return binding{}
}

func (t *tracer) lookup(vars scope, ref ast.Ref) binding {
	if !ref.HasPrefix(ast.DefaultRootRef) {
		head, _ := ref[0].Value.(ast.Var)
		b := vars[head]
		for _, key := range ref[1:] {
			if b.value == nil {
				break
			}
			b = binding{value: b.value.Get(key)}
		}
		return b
	}
	if t.constants == nil {
		return binding{}
	}
	value, known := t.constants(ref)
	return binding{value: value, undefined: known && value == nil}
}

func (t *tracer) word(vars scope, term *ast.Term) (string, bool) {
	if value := t.resolve(vars, term).value; value != nil {
		s, ok := value.Value.(ast.String)
		return string(s), ok
	}
	return "", false
}

// keys reads the second operand of object.get: one key, or a path of them.
func (t *tracer) keys(vars scope, term *ast.Term) ([]string, bool) {
	items, isPath := term.Value.(*ast.Array)
	if !isPath {
		items = ast.NewArray(term)
	}
	var keys []string
	for i := range items.Len() {
		key, ok := t.word(vars, items.Elem(i))
		if !ok {
			return nil, false
		}
		keys = append(keys, key)
	}
	return keys, true
}

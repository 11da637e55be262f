package trace

import (
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Read is a use of the input.
type Read struct {
	Path []string
	// Whole is set if everything below Path may matter, and not only that it exists.
	Whole bool
	// Against is a scalar that the value is compared with, if any.
	Against ast.Value
	At      *ast.Location
}

// Constants gives the value of a ground reference into data, if it is known to
// be the same for every input. A known nil is undefined.
type Constants func(ast.Ref) (value *ast.Term, known bool)

// Result is what some rules do with the input.
type Result struct {
	// Reads covers all that can change their values.
	Reads []Read
	// Inert is set if the data keeps each of them from doing anything.
	Inert bool
}

// Input follows the input through variables, functions and rules that only
// rename it. Where it loses track, it reports the whole of what it last knew.
// With constants, it skips what the data makes unreachable.
func Input(c *ast.Compiler, roots []*ast.Rule, constants Constants) Result {
	t := &tracer{compiler: c, constants: constants, visited: map[string]bool{}, renames: map[*ast.Rule]binding{}}
	if all := Reachable(c, roots); usesWith(all) {
		// A with can replace any data or function, so nothing is known across rules.
		t.constants, t.opaque, roots = nil, true, all
	}
	inert := true
	for _, root := range roots {
		inert = t.rule(root, nil) && inert
	}
	return Result{Reads: t.reads, Inert: inert}
}

// maxVisits bounds how often functions are traced anew for other arguments.
const maxVisits = 20_000

type tracer struct {
	compiler  *ast.Compiler
	constants Constants
	opaque    bool
	visited   map[string]bool
	renames   map[*ast.Rule]binding
	reads     []Read
	at        *ast.Location
}

// scope has each variable met so far. The compiler has put expressions in the
// order of evaluation, so the first mention of a variable is what binds it.
type scope map[ast.Var]binding

func (t *tracer) rule(rule *ast.Rule, args []binding) (inert bool) {
	key := fmt.Sprintf("%p %v", rule, args)
	if inert, done := t.visited[key]; done {
		return inert
	}
	defer func(at *ast.Location) { t.at = at }(t.at)
	vars := t.parameters(rule.Head.Args, args)
	inert = t.body(vars, rule.Body, slices.Concat(rule.Head.Ref()[1:], ast.Ref{rule.Head.Key, rule.Head.Value})...)
	if rule.Else != nil {
		inert = t.rule(rule.Else, args) && inert
	}
	t.visited[key] = inert
	return inert
}

func (t *tracer) parameters(params ast.Args, args []binding) scope {
	vars, plain := scope{}, true
	for _, param := range params {
		_, fresh := vars.fresh(param)
		plain = plain && (fresh || param.IsGround())
		t.use(vars, param)
	}
	for i, arg := range args {
		if v, isVar := params[i].Value.(ast.Var); isVar && plain {
			vars[v] = arg
		} else if arg.isInput {
			t.read(arg.path, true) // it is matched against a pattern or another argument
		}
	}
	return vars
}

// body traces expressions and then the results that they lead to. It reports
// whether the body ends, undefined, before anything that could raise an error.
func (t *tracer) body(vars scope, body ast.Body, results ...*ast.Term) (inert bool) {
	inert = true
	for _, expr := range body {
		t.at = expr.Location
		if t.fails(vars, expr) {
			return inert
		}
		if !t.binds(vars, expr) {
			inert = false
			t.expr(vars, expr)
		}
	}
	for _, result := range results {
		if result != nil {
			t.use(vars, result)
		}
	}
	return false
}

func plainExpr(expr *ast.Expr) bool { return !expr.Negated && len(expr.With) == 0 }

func (t *tracer) fails(vars scope, expr *ast.Expr) bool {
	if term, ok := expr.Terms.(*ast.Term); ok && plainExpr(expr) {
		b := t.resolve(vars, term)
		return b.undefined || t.constants != nil && b.isFalse()
	}
	return plainExpr(expr) && expr.IsEquality() &&
		slices.ContainsFunc(expr.Operands(), func(side *ast.Term) bool { return t.resolve(vars, side).undefined })
}

// binds reports whether expr only gives a name to a part of the input or a constant.
func (t *tracer) binds(vars scope, expr *ast.Expr) bool {
	if !plainExpr(expr) || !expr.IsEquality() {
		return false
	}
	for side := range 2 {
		if v, fresh := vars.fresh(expr.Operand(side)); fresh {
			if b := t.resolve(vars, expr.Operand(1-side)); b.isInput || b.value != nil {
				vars[v] = t.touch(b)
				return true
			}
		}
	}
	return false
}

func (t *tracer) expr(vars scope, expr *ast.Expr) {
	for _, with := range expr.With {
		t.use(vars, with.Value)
	}
	switch terms := expr.Terms.(type) {
	case []*ast.Term:
		for _, rest := range t.call(vars, expr.Operator(), terms[1:]) {
			t.use(vars, rest)
		}
	case *ast.Every:
		t.use(vars, terms.Domain)
		inner := maps.Clone(vars)
		for _, v := range []*ast.Term{terms.Key, terms.Value} {
			if v != nil {
				t.use(inner, v)
			}
		}
		t.body(inner, terms.Body)
	default:
		t.use(vars, terms)
	}
}

var comparisons = []string{"eq", "equal", "neq", "lt", "lte", "gt", "gte"}

// call traces the operands that it can follow, and returns the others.
func (t *tracer) call(vars scope, operator ast.Ref, operands []*ast.Term) []*ast.Term {
	switch name := operator.String(); {
	case slices.Contains(comparisons, name):
		for side := range 2 {
			b, other := t.resolve(vars, operands[side]), operands[1-side].Value
			isPresenceTest := name == ast.NotEqual.Name && other.Compare(ast.Null{}) == 0
			if b.isInput && ast.IsScalar(other) && !isPresenceTest {
				t.reads = append(t.reads, Read{Path: b.path, Against: other, At: t.at})
			}
		}
	case name == ast.Member.Name:
		t.member(t.resolve(vars, operands[0]), operands[1])
	case t.opaque:
	case name == ast.ObjectGet.Name:
		object := t.resolve(vars, operands[0])
		if keys, ok := t.keys(vars, operands[1]); ok && object.isInput {
			t.read(slices.Concat(object.path, keys), true)
			return operands[2:]
		}
	case operator.HasPrefix(ast.DefaultRootRef):
		return t.function(vars, operator, operands)
	}
	return operands
}

// member takes `b in {…}` as a comparison with each scalar that is written out.
func (t *tracer) member(b binding, collection *ast.Term) {
	items, isWrittenOut := collection.Value.(interface{ Foreach(func(*ast.Term)) })
	if !b.isInput || !isWrittenOut {
		return
	}
	items.Foreach(func(item *ast.Term) {
		if ast.IsScalar(item.Value) {
			t.reads = append(t.reads, Read{Path: b.path, Against: item.Value, At: t.at})
		}
	})
}

func (t *tracer) function(vars scope, name ast.Ref, operands []*ast.Term) (rest []*ast.Term) {
	var args []binding
	if rest = operands; len(t.visited) < maxVisits {
		arity := max(0, t.compiler.GetArity(name))
		args, rest = make([]binding, arity), slices.Clone(operands[arity:])
		for i := range args {
			if args[i] = t.touch(t.resolve(vars, operands[i])); !args[i].isInput {
				rest = append(rest, operands[i])
			}
		}
	}
	for _, rule := range t.compiler.GetRulesExact(name) {
		t.rule(rule, args)
	}
	return rest
}

// use reads the whole of whatever node mentions.
func (t *tracer) use(vars scope, node any) {
	ast.NewGenericVisitor(func(node any) bool {
		switch n := node.(type) {
		case ast.Var:
			t.useRef(vars, ast.Ref{ast.NewTerm(n)})
		case ast.Ref:
			t.useRef(vars, n)
		case *ast.Expr:
			t.expr(vars, n)
		case *ast.ArrayComprehension:
			t.body(maps.Clone(vars), n.Body, n.Term)
		case *ast.SetComprehension:
			t.body(maps.Clone(vars), n.Body, n.Term)
		case *ast.ObjectComprehension:
			t.body(maps.Clone(vars), n.Body, n.Key, n.Value)
		default:
			return false
		}
		return true
	}).Walk(node)
}

func (t *tracer) useRef(vars scope, ref ast.Ref) {
	if path, _, ok := t.locate(vars, ref); ok {
		t.read(path, true)
	} else if ref.HasPrefix(ast.DefaultRootRef) && !t.opaque {
		for _, rule := range Rules(t.compiler, ref) {
			t.rule(rule, nil)
		}
	} else if v, fresh := vars.fresh(ref[0]); fresh {
		vars[v] = binding{}
	}
	for _, key := range ref[1:] {
		t.use(vars, key)
	}
}

func (t *tracer) read(path []string, whole bool) {
	t.reads = append(t.reads, Read{Path: path, Whole: whole, At: t.at})
}

func (t *tracer) touch(b binding) binding {
	if b.isInput {
		t.read(b.path, false)
	}
	return b
}

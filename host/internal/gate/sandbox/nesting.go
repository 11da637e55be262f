package sandbox

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/berth-scheduler/berth/host/internal/gate/trace"
)

// maxTypeNodes keeps type checking to about a second.
const maxTypeNodes = 1 << 23

// checkNesting runs before OPA's type checker, which walks the type of a rule
// as a tree: forty rules like b := [a, a] would keep it busy for days.
func checkNesting(c *ast.Compiler) *ast.Error {
	var all []*ast.Rule
	for _, module := range c.Modules {
		all = append(all, module.Rules...)
	}
	n := &nesting{compiler: c, rules: map[*ast.Rule]float64{}}
	for _, rule := range trace.Reachable(c, all) {
		n.vars = map[ast.Var]float64{}
		n.rules[rule] = n.body(rule.Body, rule.Head.Key, rule.Head.Value)
		if max(n.rules[rule], n.compared) > maxTypeNodes {
			return ast.NewError(ast.CompileErr, rule.Location, "this rule nests values into one that is too large")
		}
	}
	return nil
}

// nesting estimates the nodes in the type of each rule and variable.
type nesting struct {
	compiler *ast.Compiler
	rules    map[*ast.Rule]float64
	vars     map[ast.Var]float64
	// compared is the largest type that is matched against another.
	compared float64
}

func (n *nesting) body(body ast.Body, results ...*ast.Term) (nodes float64) {
	for _, expr := range body {
		if !expr.IsCall() {
			continue
		}
		operands, size := expr.Operands(), n.term(ast.NewTerm(expr.Operator()))
		if expr.IsEquality() {
			a, b := n.term(operands[0]), n.term(operands[1])
			size, n.compared = max(a, b), max(n.compared, min(a, b))
		}
		for _, v := range variables(operands...) {
			if name := v.Value.(ast.Var); n.vars[name] == 0 {
				n.vars[name] = size
			}
		}
	}
	for _, result := range results {
		if result != nil {
			nodes += n.term(result)
		}
	}
	return nodes
}

func (n *nesting) term(t *ast.Term) float64 {
	nodes := 1.0
	switch v := t.Value.(type) {
	case ast.Var:
		return max(1, n.vars[v])
	case ast.Ref:
		if !v.HasPrefix(ast.DefaultRootRef) {
			return n.term(v[0])
		}
		for _, rule := range trace.Rules(n.compiler, v) {
			nodes = max(nodes, n.rules[rule])
		}
	case *ast.ArrayComprehension:
		nodes += n.body(v.Body, v.Term)
	case *ast.SetComprehension:
		nodes += n.body(v.Body, v.Term)
	case *ast.ObjectComprehension:
		nodes += n.body(v.Body, v.Key, v.Value)
	default:
		for _, inner := range nested(t) {
			nodes += n.term(inner)
		}
	}
	return nodes
}

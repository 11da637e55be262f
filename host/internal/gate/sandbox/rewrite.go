package sandbox

import (
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// NewCompiler returns a compiler that knows only the allowed built-ins.
func NewCompiler() *ast.Compiler {
	return ast.NewCompiler().WithCapabilities(capabilities()).WithStageAfterID(ast.StageCheckRecursion,
		ast.CompilerStageDefinition{Name: "CheckNesting", MetricName: "check_nesting", Stage: checkNesting})
}

// Confine rewrites compiled modules so that they charge a Meter. Queries on
// them need Builtins. The rule index is built by then, from the plain names.
func Confine(c *ast.Compiler) { confine(c, guarded) }

func confine(c *ast.Compiler, guarded func(*ast.Term) *ast.Term) {
	for _, module := range c.Modules {
		ast.NewGenericVisitor(func(node any) bool {
			weighNesting(c, node)
			return false
		}).Walk(module)
		ast.WalkExprs(module, func(expr *ast.Expr) bool {
			if expr.IsCall() {
				terms := expr.Terms.([]*ast.Term)
				terms[0] = guarded(terms[0])
			}
			for _, with := range expr.With {
				with.Target, with.Value = guarded(with.Target), guarded(with.Value)
			}
			return false
		})
	}
}

// guarded returns the twin of a term that names a built-in, and any other term as it is.
func guarded(t *ast.Term) *ast.Term {
	if ref, ok := t.Value.(ast.Ref); ok {
		if twin := Builtins()[prefix+ref.String()]; twin != nil {
			return ast.NewTerm(twin.Decl.Ref()).SetLocation(t.Location)
		}
	}
	return t
}

// weighNesting charges for each value that is put inside another. Without it,
// forty lines like b := [a, a] would make a terabyte, with no built-in at all.
func weighNesting(c *ast.Compiler, node any) {
	switch n := node.(type) {
	case *ast.Rule:
		head := []*ast.Term{n.Head.Key, n.Head.Value}
		if n.Head.RuleKind() == ast.SingleValue && n.Ref().IsGround() {
			n.Body = weighed(c, n.Body, nested(head...))
		} else {
			n.Body = weighed(c, n.Body, variables(append(head, n.Head.Ref()[1:]...)...))
		}
	case *ast.ArrayComprehension:
		n.Body = weighed(c, n.Body, variables(n.Term))
	case *ast.SetComprehension:
		n.Body = weighed(c, n.Body, variables(n.Term))
	case *ast.ObjectComprehension:
		n.Body = weighed(c, n.Body, variables(n.Key, n.Value))
	case *ast.Every:
		n.Body = weighed(c, n.Body, nil)
	case *ast.Not:
		n.Body = weighed(c, n.Body, nil)
	case *ast.LogicalAnd:
		n.Lhs, n.Rhs = weighed(c, n.Lhs, nil), weighed(c, n.Rhs, nil)
	case *ast.LogicalOr:
		n.Lhs, n.Rhs = weighed(c, n.Lhs, nil), weighed(c, n.Rhs, nil)
	}
}

// weighed returns a body that weighs what it nests, and then its results.
func weighed(c *ast.Compiler, body ast.Body, results []*ast.Term) ast.Body {
	var out ast.Body
	weigh := func(at *ast.Expr, vars []*ast.Term) {
		for _, v := range vars {
			out.Append(ast.NewExpr([]*ast.Term{ast.RefTerm(ast.VarTerm(weighName)), v}).SetLocation(at.Location))
		}
	}
	for _, expr := range body {
		for _, with := range expr.With {
			weigh(expr, nested(with.Value))
		}
		if expr.IsCall() && !expr.IsEquality() && !weighsOperands(expr.Operator()) {
			args := expr.Operands()
			weigh(expr, nested(args[:max(0, min(len(args), c.GetArity(expr.Operator())))]...))
		}
		out.Append(expr)
		if expr.IsEquality() && !expr.Negated {
			weigh(expr, nested(expr.Operands()...)) // only now is each variable bound
		}
	}
	if len(body) > 0 {
		weigh(body[len(body)-1], results)
	}
	return out
}

func weighsOperands(operator ast.Ref) bool {
	name := operator.String()
	return Builtins()[prefix+name] != nil || strings.HasPrefix(name, "internal.")
}

// nested lists the variables inside those terms that are arrays, sets or objects.
func nested(terms ...*ast.Term) []*ast.Term {
	var vars []*ast.Term
	for _, t := range terms {
		if t == nil {
			continue
		}
		switch v := t.Value.(type) {
		case *ast.Array:
			v.Foreach(func(item *ast.Term) { vars = append(vars, variables(item)...) })
		case ast.Set:
			vars = append(vars, variables(v.Slice()...)...)
		case ast.Object:
			v.Foreach(func(key, value *ast.Term) { vars = append(vars, variables(key, value)...) })
		}
	}
	return vars
}

// variables is nested, with the terms that are variables themselves.
func variables(terms ...*ast.Term) []*ast.Term {
	vars := nested(terms...)
	for _, t := range terms {
		if t == nil {
			continue
		}
		if _, ok := t.Value.(ast.Var); ok {
			vars = append(vars, t)
		}
	}
	return vars
}

// Package trace finds, without running it, what compiled Rego reads.
package trace

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Reachable lists roots and all that they may use, each rule after those that it uses.
func Reachable(c *ast.Compiler, roots []*ast.Rule) []*ast.Rule {
	var order []*ast.Rule
	seen := map[*ast.Rule]bool{}
	var visit func(*ast.Rule)
	visit = func(rule *ast.Rule) {
		if rule == nil || seen[rule] {
			return
		}
		seen[rule] = true
		for _, used := range dependencies(c, rule) {
			visit(used)
		}
		order = append(order, rule)
		visit(rule.Else)
	}
	for _, root := range inSourceOrder(slices.Clone(roots)) {
		visit(root)
	}
	return order
}

// Rules lists the rules that a reference may lead to.
func Rules(c *ast.Compiler, ref ast.Ref) []*ast.Rule {
	return c.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true})
}

func dependencies(c *ast.Compiler, rule *ast.Rule) []*ast.Rule {
	var rules []*ast.Rule
	for node := range c.Graph.Dependencies(rule) {
		rules = append(rules, node.(*ast.Rule))
	}
	return inSourceOrder(rules)
}

func inSourceOrder(rules []*ast.Rule) []*ast.Rule {
	slices.SortFunc(rules, func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) })
	return rules
}

// Fixed returns those of rules, which are in the order of Reachable, that
// depend on neither the input nor the time.
func Fixed(c *ast.Compiler, rules []*ast.Rule) map[*ast.Rule]bool {
	fixed := map[*ast.Rule]bool{}
	for _, rule := range rules {
		varies := Clock(rule) != nil
		ast.WalkVars(rule, func(v ast.Var) bool {
			varies = varies || v.Equal(ast.InputRootDocument.Value)
			return varies
		})
		fixed[rule] = !varies && All(fixed, dependencies(c, rule))
	}
	return fixed
}

// All reports whether each rule, with its else branches, is in the set.
func All(set map[*ast.Rule]bool, rules []*ast.Rule) bool {
	for _, rule := range rules {
		for ; rule != nil; rule = rule.Else {
			if !set[rule] {
				return false
			}
		}
	}
	return true
}

// Clock returns where a rule asks for the time, or nil.
func Clock(rule *ast.Rule) (at *ast.Location) {
	ast.WalkRefs(rule, func(ref ast.Ref) bool {
		if ref.Equal(ast.NowNanos.Ref()) {
			at = rule.Location
		}
		return at != nil
	})
	return at
}

func usesWith(rules []*ast.Rule) (found bool) {
	for _, rule := range rules {
		ast.WalkWiths(rule, func(*ast.With) bool {
			found = true
			return true
		})
	}
	return found
}

package sandbox

import (
	"math/big"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestQuickArithmeticEqualsRational(t *testing.T) {
	numbers := rapid.StringMatching(`-?(0|[1-9][0-9]{0,20})(\.[0-9]{1,20})?(e-?[0-9])?`)
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			args := []*ast.Term{ast.NewTerm(ast.Number(numbers.Draw(t, "x"))), ast.NewTerm(ast.Number(numbers.Draw(t, "y")))}
			for name, op := range map[string]operation{"plus": (*big.Rat).Add, "minus": (*big.Rat).Sub, "mul": (*big.Rat).Mul} {
				x, y, err := twoRationals(args)
				require.NoError(t, err)
				var got string
				require.NoError(t, exact[name](topdown.BuiltinContext{}, args, func(result *ast.Term) error {
					got = result.String()
					return nil
				}))
				require.Equal(t, decimal(op(x, x, y)).String(), got, name)
			}
		}
	})
}

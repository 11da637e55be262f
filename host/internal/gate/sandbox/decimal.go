package sandbox

import (
	"errors"
	"math/big"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
)

// OPA computes fractions in 64-bit binary, where a sum of tenths misses its
// mark and a quota with it. These built-ins replace its own with exact ones.
var exact = map[string]topdown.BuiltinFunc{
	"plus":    binary("plus", small.plus, (*big.Rat).Add),
	"minus":   binary("minus", small.minus, (*big.Rat).Sub),
	"mul":     binary("mul", small.times, (*big.Rat).Mul),
	"div":     divide,
	"sum":     reduce(0, (*big.Rat).Add),
	"product": reduce(1, (*big.Rat).Mul),
	"abs":     unary(func(x *big.Rat) *big.Rat { return x.Abs(x) }),
	"floor":   unary(floor),
	"ceil":    unary(func(x *big.Rat) *big.Rat { return x.Neg(floor(x.Neg(x))) }),
	"round":   unary(round),
}

// quotientDecimals is where a quotient that does not end is rounded.
const quotientDecimals = 30

type operation func(z, x, y *big.Rat) *big.Rat

func binary(name string, quick func(x, y small) (small, bool), op operation) topdown.BuiltinFunc {
	original := topdown.GetBuiltin(name)
	return func(bctx topdown.BuiltinContext, args []*ast.Term, yield func(*ast.Term) error) error {
		if x, y, ok := twoSmalls(args); ok {
			if result, fits := quick(x, y); fits {
				return yield(result.term())
			}
		}
		x, y, err := twoRationals(args)
		if err != nil {
			return original(bctx, args, yield) // which subtracts sets, and refuses the rest
		}
		return yield(decimal(op(x, x, y)))
	}
}

func divide(_ topdown.BuiltinContext, args []*ast.Term, yield func(*ast.Term) error) error {
	x, y, err := twoRationals(args)
	if err != nil {
		return err
	}
	if y.Sign() == 0 {
		return errors.New("divide by zero")
	}
	return yield(decimal(x.Quo(x, y)))
}

func unary(op func(*big.Rat) *big.Rat) topdown.BuiltinFunc {
	return func(_ topdown.BuiltinContext, args []*ast.Term, yield func(*ast.Term) error) error {
		x, err := rational(args[0], 1)
		if err != nil {
			return err
		}
		return yield(decimal(op(x)))
	}
}

func reduce(start int64, op operation) topdown.BuiltinFunc {
	return func(_ topdown.BuiltinContext, args []*ast.Term, yield func(*ast.Term) error) error {
		items, ok := args[0].Value.(collection)
		if !ok {
			return builtins.NewOperandTypeErr(1, args[0].Value, "set", "array")
		}
		result := big.NewRat(start, 1)
		err := items.Iter(func(item *ast.Term) error {
			x, err := rational(item, 1)
			if err != nil {
				return err
			}
			// A decimal digit is less than four bits.
			if op(result, result, x); result.Num().BitLen()+result.Denom().BitLen() > 8*maxDigits {
				return errLongNumber
			}
			return nil
		})
		if err != nil {
			return err
		}
		return yield(decimal(result))
	}
}

func floor(x *big.Rat) *big.Rat {
	return x.SetInt(new(big.Int).Div(x.Num(), x.Denom()))
}

// round takes halves away from zero.
func round(x *big.Rat) *big.Rat {
	x.SetString(x.FloatString(0))
	return x
}

func twoRationals(args []*ast.Term) (x, y *big.Rat, err error) {
	if x, err = rational(args[0], 1); err == nil {
		y, err = rational(args[1], 2)
	}
	return x, y, err
}

func rational(t *ast.Term, position int) (*big.Rat, error) {
	if n, ok := t.Value.(ast.Number); ok {
		if i, err := strconv.ParseInt(string(n), 10, 64); err == nil {
			return new(big.Rat).SetInt64(i), nil
		}
		if r, ok := new(big.Rat).SetString(string(n)); ok {
			return r, nil
		}
	}
	return nil, builtins.NewOperandTypeErr(position, t.Value, "number")
}

func decimal(x *big.Rat) *ast.Term {
	decimals, ends := x.FloatPrec()
	if !ends {
		decimals += quotientDecimals
	}
	return ast.NewTerm(ast.Number(x.FloatString(decimals)))
}

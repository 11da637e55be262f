package sandbox

import (
	"math"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// small is a decimal that fits a machine word, as nearly all do: digits / 10^scale.
type small struct {
	digits int64
	scale  int
}

// maxSmall leaves room to add two, and for the error of the float that checks a product.
const maxSmall = 1 << 61

func smallOf(t *ast.Term) (small, bool) {
	n, _ := t.Value.(ast.Number)
	whole, fraction, _ := strings.Cut(string(n), ".")
	digits, err := strconv.ParseInt(whole+fraction, 10, 64)
	return small{digits, len(fraction)}, err == nil && -maxSmall < digits && digits < maxSmall
}

func twoSmalls(args []*ast.Term) (x, y small, ok bool) {
	if x, ok = smallOf(args[0]); ok {
		y, ok = smallOf(args[1])
	}
	return x, y, ok
}

func (x small) times(y small) (small, bool) {
	return small{x.digits * y.digits, x.scale + y.scale}, math.Abs(float64(x.digits)*float64(y.digits)) < maxSmall
}

func (x small) plus(y small) (small, bool) {
	if x.scale > y.scale {
		x, y = y, x
	}
	fits := true
	for fits && x.scale < y.scale {
		x, fits = x.times(small{10, 1})
	}
	return small{x.digits + y.digits, x.scale}, fits
}

func (x small) minus(y small) (small, bool) { return x.plus(small{-y.digits, y.scale}) }

func (x small) term() *ast.Term {
	for x.scale > 0 && x.digits%10 == 0 {
		x = small{x.digits / 10, x.scale - 1}
	}
	if x.scale == 0 {
		return ast.NewTerm(ast.Number(strconv.FormatInt(x.digits, 10)))
	}
	sign, text := "", strconv.FormatInt(max(x.digits, -x.digits), 10)
	if x.digits < 0 {
		sign = "-"
	}
	text = strings.Repeat("0", max(0, x.scale+1-len(text))) + text
	return ast.NewTerm(ast.Number(sign + text[:len(text)-x.scale] + "." + text[len(text)-x.scale:]))
}

// Package quantity reads amounts as manifests write them, for a strategy's settings and for Berth itself.
package quantity

import (
	"fmt"
	"math/big"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/sdk"
)

const (
	// UnlimitedWord is how sdk.Unlimited is written.
	UnlimitedWord = "unlimited"
	// Prefixes are the multiples of 1000 or 1024, in rising order.
	Prefixes = "KMGTPE"
	// MaxText keeps exact arithmetic on a hostile number cheap.
	MaxText = 64
	// Largest is 8Pi, the last round size below sdk.Unlimited.
	Largest = 8 << 50 * sdk.Unit
)

var pattern = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)[\s\p{Zs}]*([A-Za-z]*)$`)

// Parse reads a number with an optional unit, exactly, as thousandths: 0.5, 500m, 1e3,
// 32Gi, 32 GiB, 2G, 32GB or unlimited. An amount finer than a thousandth is
// refused, except with a unit of k or above, where it is rounded up.
func Parse(text string) (int64, error) {
	if q, ok := parsePlain(text); ok {
		return q, nil
	}
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, UnlimitedWord) {
		return sdk.Unlimited, nil
	}
	var parts []string
	if len(text) <= MaxText {
		parts = pattern.FindStringSubmatch(text)
	}
	if parts == nil {
		return 0, notAQuantity(text)
	}
	unit, err := parseUnit(parts[1], parts[2])
	if err != nil {
		return 0, err
	}
	amount, _ := new(big.Rat).SetString(parts[1])
	if amount.Sign() < 0 {
		return 0, fmt.Errorf("%s is negative", text)
	}
	amount.Mul(amount, new(big.Rat).SetInt(unit))
	if amount.Cmp(big.NewRat(Largest, 1)) > 0 {
		return 0, fmt.Errorf("%s is too large: the most is 8Pi", text)
	}
	return round(text, amount, unit.Cmp(big.NewInt(sdk.Unit)) > 0)
}

func notAQuantity(text string) error {
	if strings.Contains(text, ",") {
		return fmt.Errorf("%.64q has a comma: write decimals with a point, and no thousands separators", text)
	}
	return fmt.Errorf("%.64q is not a quantity: write a number with an optional unit, such as 0.5, 500m or 32Gi", text)
}

var commonUnits = map[string]int64{
	"": sdk.Unit, "m": 1, "Ki": sdk.Unit << 10, "Mi": sdk.Unit << 20, "Gi": sdk.Unit << 30, "Ti": sdk.Unit << 40,
}

// parsePlain reads the usual spellings without allocating.
func parsePlain(text string) (int64, bool) {
	number := strings.TrimRight(text, "mKMGTi")
	unit, known := commonUnits[text[len(number):]]
	whole, fraction, _ := strings.Cut(number, ".")
	if !known || len(fraction) > 3 {
		return 0, false
	}
	digits, err := strconv.ParseUint(whole+fraction, 10, 64)
	divisor := [...]uint64{1, 10, 100, 1000}[len(fraction)]
	high, low := bits.Mul64(digits, uint64(unit))
	if err != nil || high != 0 || low%divisor != 0 || low/divisor > Largest {
		return 0, false
	}
	return int64(low / divisor), true
}

// parseUnit returns the thousandths in one of a unit.
func parseUnit(number, unit string) (*big.Int, error) {
	switch unit {
	case "", "B":
		return big.NewInt(sdk.Unit), nil
	case "m":
		return big.NewInt(1), nil
	}
	prefix, rest := strings.ToUpper(unit[:1]), strings.ToLower(unit[1:])
	power := strings.Index(Prefixes, prefix) + 1
	upper := prefix == unit[:1]
	base := int64(1000)
	switch {
	case power == 0 || rest != "" && rest != "b" && rest != "i" && rest != "ib":
		return nil, fmt.Errorf("unknown unit %q: use m, k, M, G, T, P, or Ki, Mi, Gi, Ti, Pi", unit)
	case strings.HasPrefix(rest, "i"):
		base = 1024
	// Elsewhere 32g means 32Gi, and 32Gb means bits.
	case rest == "" && !upper && unit != "k", upper && unit[1:] == "b":
		return nil, fmt.Errorf("%[1]s%[2]s is ambiguous: write %[1]s%[3]si for powers of 1024 or %[1]s%[3]s for powers of 1000", number, unit, prefix)
	}
	size := new(big.Int).Exp(big.NewInt(base), big.NewInt(int64(power)), nil)
	return size.Mul(size, big.NewInt(sdk.Unit)), nil
}

// round turns thousandths into a whole number of them.
func round(text string, amount *big.Rat, roundUp bool) (int64, error) {
	whole, rest := new(big.Int).QuoRem(amount.Num(), amount.Denom(), new(big.Int))
	below, excess := whole.Int64(), new(big.Rat).SetFrac(rest, amount.Denom())
	// A program that adds 0.1 and 0.2 prints 0.30000000000000004, and means 0.3.
	const noise = 1_000_000_000
	switch {
	case rest.Sign() == 0, below > 0 && excess.Cmp(big.NewRat(1, noise)) < 0:
		return below, nil
	case roundUp, excess.Cmp(big.NewRat(noise-1, noise)) > 0:
		return below + 1, nil
	}
	return 0, fmt.Errorf("%s is finer than a thousandth: write %s or %s", text, format(below), format(below+1))
}

// ParseAmount is Parse for a named resource. It also refuses m written
// for M in memory, and M for m in cpu.
func ParseAmount(resource, text string) (int64, error) {
	q, err := Parse(text)
	if err != nil {
		return 0, err
	}
	text = strings.TrimSpace(text)
	number := strings.TrimRight(text, "mM ")
	// Kubernetes does print large sizes in thousandths: 0.1Gi as 107374182400m.
	const plausibleMegabytes = 100_000_000
	switch {
	case strings.EqualFold(resource, "memory") && strings.HasSuffix(text, "m") && q > 0 && q < plausibleMegabytes:
		return 0, fmt.Errorf("%s is %s bytes, as m means thousandths: did you mean %sMi?", text, format(q), number)
	case strings.EqualFold(resource, "cpu") && strings.HasSuffix(text, "M") && q > 0:
		return 0, fmt.Errorf("%s is %s cores, as M means millions: did you mean %sm?", text, format(q), number)
	}
	return q, nil
}

func format(thousandths int64) string {
	amount := big.NewRat(thousandths, sdk.Unit)
	decimals, _ := amount.FloatPrec()
	return amount.FloatString(decimals)
}

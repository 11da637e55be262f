package api

import (
	"fmt"
	"math/big"
	"math/bits"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/host/internal/tree"
)

const (
	unlimitedWord = "unlimited"
	// prefixes are the multiples of 1000 or 1024, in rising order.
	prefixes = "KMGTPE"
	// maxQuantityText keeps exact arithmetic on a hostile number cheap.
	maxQuantityText = 64
	// maxQuantity is 8Pi, the last round size below Unlimited.
	maxQuantity = 8 * Pi
)

var quantityPattern = regexp.MustCompile(`^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,3})?)[\s\p{Zs}]*([A-Za-z]*)$`)

// ParseQuantity reads a number with an optional unit, exactly: 0.5, 500m, 1e3,
// 32Gi, 32 GiB, 2G, 32GB or unlimited. An amount finer than a thousandth is
// refused, except with a unit of k or above, where it is rounded up.
func ParseQuantity(text string) (Quantity, error) {
	if q, ok := parsePlainQuantity(text); ok {
		return q, nil
	}
	text = strings.TrimSpace(text)
	if strings.EqualFold(text, unlimitedWord) {
		return Unlimited, nil
	}
	var parts []string
	if len(text) <= maxQuantityText {
		parts = quantityPattern.FindStringSubmatch(text)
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
		return 0, ErrInvalid.Errorf("%s is negative", text)
	}
	amount.Mul(amount, new(big.Rat).SetInt(unit))
	if amount.Cmp(big.NewRat(int64(maxQuantity), 1)) > 0 {
		return 0, ErrInvalid.Errorf("%s is too large: the most is 8Pi", text)
	}
	return roundQuantity(text, amount, unit.Cmp(big.NewInt(int64(One))) > 0)
}

func notAQuantity(text string) error {
	if strings.Contains(text, ",") {
		return ErrInvalid.Errorf("%s has a comma: write decimals with a point, and no thousands separators", tree.Quote(text))
	}
	return ErrInvalid.Errorf("%s is not a quantity: write a number with an optional unit, such as 0.5, 500m or 32Gi", tree.Quote(text))
}

var commonUnits = map[string]Quantity{"": One, "m": Milli, "Ki": Ki, "Mi": Mi, "Gi": Gi, "Ti": Ti}

// parsePlainQuantity reads the usual spellings without allocating.
func parsePlainQuantity(text string) (Quantity, bool) {
	number := strings.TrimRight(text, "mKMGTi")
	unit, known := commonUnits[text[len(number):]]
	whole, fraction, _ := strings.Cut(number, ".")
	if !known || len(fraction) > 3 {
		return 0, false
	}
	digits, err := strconv.ParseUint(whole+fraction, 10, 64)
	divisor := [...]uint64{1, 10, 100, 1000}[len(fraction)]
	high, low := bits.Mul64(digits, uint64(unit))
	if err != nil || high != 0 || low%divisor != 0 || low/divisor > uint64(maxQuantity) {
		return 0, false
	}
	return Quantity(low / divisor), true
}

// parseUnit returns the thousandths in one of a unit.
func parseUnit(number, unit string) (*big.Int, error) {
	switch unit {
	case "", "B":
		return big.NewInt(int64(One)), nil
	case "m":
		return big.NewInt(int64(Milli)), nil
	}
	prefix, rest := strings.ToUpper(unit[:1]), strings.ToLower(unit[1:])
	power := strings.Index(prefixes, prefix) + 1
	upper := prefix == unit[:1]
	base := int64(1000)
	switch {
	case power == 0 || rest != "" && rest != "b" && rest != "i" && rest != "ib":
		return nil, ErrInvalid.Errorf("unknown unit %q: use m, k, M, G, T, P, or Ki, Mi, Gi, Ti, Pi", unit)
	case strings.HasPrefix(rest, "i"):
		base = 1024
	// Elsewhere 32g means 32Gi, and 32Gb means bits.
	case rest == "" && !upper && unit != "k", upper && unit[1:] == "b":
		return nil, ErrInvalid.Errorf("%[1]s%[2]s is ambiguous: write %[1]s%[3]si for powers of 1024 or %[1]s%[3]s for powers of 1000", number, unit, prefix)
	}
	size := new(big.Int).Exp(big.NewInt(base), big.NewInt(int64(power)), nil)
	return size.Mul(size, big.NewInt(int64(One))), nil
}

// roundQuantity turns thousandths into a whole number of them.
func roundQuantity(text string, amount *big.Rat, roundUp bool) (Quantity, error) {
	whole, rest := new(big.Int).QuoRem(amount.Num(), amount.Denom(), new(big.Int))
	below, excess := Quantity(whole.Int64()), new(big.Rat).SetFrac(rest, amount.Denom())
	// A program that adds 0.1 and 0.2 prints 0.30000000000000004, and means 0.3.
	const noise = 1_000_000_000
	switch {
	case rest.Sign() == 0, below > 0 && excess.Cmp(big.NewRat(1, noise)) < 0:
		return below, nil
	case roundUp, excess.Cmp(big.NewRat(noise-1, noise)) > 0:
		return below + 1, nil
	}
	return 0, ErrInvalid.Errorf("%s is finer than a thousandth: write %s or %s", text, below, below+1)
}

// ParseAmount is ParseQuantity for a named resource. It also refuses m written
// for M in memory, and M for m in cpu.
func ParseAmount(resource, text string) (Quantity, error) {
	q, err := ParseQuantity(text)
	if err != nil {
		return 0, err
	}
	text = strings.TrimSpace(text)
	number := strings.TrimRight(text, "mM ")
	// Kubernetes does print large sizes in thousandths: 0.1Gi as 107374182400m.
	const plausibleMegabytes = 100_000_000
	switch resource = canonicalResource(resource); {
	case resource == Memory && strings.HasSuffix(text, "m") && q > 0 && q < plausibleMegabytes:
		return 0, ErrInvalid.Errorf("%s is %s bytes, as m means thousandths: did you mean %sMi?", text, q, number)
	case resource == CPU && strings.HasSuffix(text, "M") && q > 0:
		return 0, ErrInvalid.Errorf("%s is %s cores, as M means millions: did you mean %sm?", text, q, number)
	}
	return q, nil
}

// String writes the exact number of natural units, or "unlimited".
func (q Quantity) String() string {
	if q == Unlimited {
		return unlimitedWord
	}
	return string(q.appendNumber(nil))
}

func (q Quantity) appendNumber(out []byte) []byte {
	size := uint64(q)
	if q < 0 {
		out, size = append(out, '-'), -size
	}
	return appendThousandths(strconv.AppendUint(out, size/uint64(One), 10), size%uint64(One))
}

func appendThousandths(out []byte, n uint64) []byte {
	if n == 0 {
		return out
	}
	out = append(out, '.')
	for place := uint64(100); n > 0; n, place = n%place, place/10 {
		out = append(out, byte('0'+n/place))
	}
	return out
}

// MarshalJSON writes a plain number, or the string "unlimited".
func (q Quantity) MarshalJSON() ([]byte, error) {
	if q == Unlimited {
		return fmt.Appendf(nil, "%q", unlimitedWord), nil
	}
	return q.appendNumber(make([]byte, 0, 24)), nil
}

// UnmarshalJSON reads a number or a string.
func (q *Quantity) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, q, ParseQuantity) }

// UnmarshalEntry reads the amount of a resource as a user wrote it; see ParseAmount.
func (q *Quantity) UnmarshalEntry(resource, text string) (err error) {
	*q, err = ParseAmount(resource, text)
	return err
}

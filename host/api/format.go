package api

import (
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// canonicalResource spells the resources that Berth knows in lower case.
func canonicalResource(name string) string {
	if rank := resourceRank(name); rank < len(knownResources) {
		return knownResources[rank]
	}
	return name
}

var knownResources = [...]string{CPU, Memory, GPU}

func resourceRank(name string) int {
	for rank, known := range knownResources {
		if len(name) == len(known) && strings.EqualFold(name, known) {
			return rank
		}
	}
	return len(knownResources)
}

// ResourceNames lists the names of a map of resources for people: cpu, memory
// and gpu first, then the others in order.
func ResourceNames[V any](resources map[string]V) []string {
	return slices.SortedFunc(maps.Keys(resources), func(a, b string) int {
		return cmp.Or(resourceRank(a)-resourceRank(b), strings.Compare(a, b))
	})
}

// String writes the amounts for people: cpu=8,memory=32Gi.
func (r Resources) String() string {
	parts := ResourceNames(r)
	for i, name := range parts {
		parts[i] = name + "=" + FormatQuantity(name, r[name])
	}
	return strings.Join(parts, ",")
}

// FormatQuantity writes an amount for people: 32Gi, 0.5. ParseQuantity reads it back exactly.
func FormatQuantity(resource string, q Quantity) string {
	shortest := q.String()
	if q == Unlimited || resource == CPU || resource == GPU || resource != Memory && q < Mi {
		return shortest
	}
	for _, base := range []Quantity{1024, 1000} {
		for power, unit := 0, One*base; power < len(prefixes)-1 && q >= unit; power, unit = power+1, unit*base {
			suffix := prefixes[power:power+1] + "i"
			if base == 1000 {
				suffix = "kMGTP"[power : power+1]
			}
			text := (q / (unit / One)).String() + suffix
			if q%(unit/One) == 0 && len(text) <= len(shortest) {
				shortest = text
			}
		}
	}
	return shortest
}

// FormatTotal writes a sum for people. Large sums of anything but cpu and gpu
// are rounded to a tenth of their unit, as in 491.8Ti.
func FormatTotal(resource string, t Total) string {
	amount := t.Float()
	exact := FormatQuantity(resource, t.Quantity())
	const easilyRead = 6
	switch {
	case t.unlimited > 0, resource == CPU, resource == GPU:
		return t.String()
	case len(exact) <= easilyRead, amount < 1<<20:
		return exact
	}
	power := min(int(math.Log2(amount))/10, len(prefixes))
	rounded := math.Round(math.Ldexp(amount, -10*power)*10) / 10
	return strconv.FormatFloat(rounded, 'f', -1, 64) + prefixes[power-1:power] + "i"
}

// String writes the exact number of natural units, or "unlimited".
func (t Total) String() string {
	if q := t.Quantity(); q != Unlimited || t.unlimited > 0 {
		return q.String()
	}
	whole := new(big.Int).SetUint64(t.hi)
	whole.Lsh(whole, 64).Or(whole, new(big.Int).SetUint64(t.lo))
	whole, rest := whole.QuoRem(whole, big.NewInt(int64(One)), new(big.Int))
	return string(appendThousandths(whole.Append(nil, 10), rest.Uint64()))
}

// MarshalJSON writes a plain number, or the string "unlimited".
func (t Total) MarshalJSON() ([]byte, error) {
	if t.unlimited > 0 {
		return Unlimited.MarshalJSON()
	}
	return []byte(t.String()), nil
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (t *Total) UnmarshalJSON(data []byte) error { return unmarshalScalar(data, t, parseTotal) }

func parseTotal(text string) (Total, error) {
	q, err := ParseQuantity(text)
	if err == nil {
		return Total{}.Add(q, 1), nil
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if len(text) <= maxQuantityText && len(fraction) <= 3 && whole != "" {
		sum, ok := new(big.Int).SetString(whole+(fraction + "000")[:3], 10)
		if ok && sum.Sign() >= 0 && sum.BitLen() <= 128 {
			low := new(big.Int).And(sum, new(big.Int).SetUint64(math.MaxUint64))
			return Total{hi: sum.Rsh(sum, 64).Uint64(), lo: low.Uint64()}, nil
		}
	}
	return Total{}, err
}

package fixedoverhead

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/sdk"
)

// Overhead maps the names of resources to amounts in thousandths.
type Overhead map[string]int64

func (o Overhead) vector(resources []string) []int64 {
	amounts := make([]int64, len(resources))
	for r, name := range resources {
		amounts[r] = o[name]
	}
	return amounts
}

// UnmarshalJSON reads amounts as manifests write them: 0.5, "500m", "2Gi" or "2 GB".
func (o *Overhead) UnmarshalJSON(text []byte) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(text, &given) != nil {
		return errors.New("an overhead is an object of resources and amounts, such as {cpu: 0.1, memory: 2Gi}")
	}
	*o = Overhead{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		amount, ok := parseAmount(strings.Trim(string(given[name]), `" `))
		if !ok {
			return fmt.Errorf("%s: %s is not an amount: write a number from 0 with an optional unit, such as 0.5, 500m or 2Gi", name, given[name])
		}
		if known := strings.ToLower(name); slices.Contains([]string{"cpu", "memory", "gpu"}, known) {
			name = known
		}
		(*o)[name] = amount
	}
	return nil
}

var units = map[string]float64{
	"": 1, "m": 1e-3, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40,
}

func parseAmount(text string) (thousandths int64, ok bool) {
	const most = 1 << 62
	text = strings.TrimSuffix(text, "B")
	digits := strings.TrimRight(text, "mkKMGTi")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	unit, known := units[text[len(digits):]]
	amount := math.Round(number * unit * sdk.Unit)
	return int64(amount), err == nil && known && amount >= 0 && amount < most
}

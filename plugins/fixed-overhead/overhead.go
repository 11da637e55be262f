package fixedoverhead

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/sdk"
	"github.com/berth-scheduler/berth/sdk/quantity"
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
		amount, err := quantity.ParseAmount(name, strings.Trim(string(given[name]), `"`))
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		} else if amount == sdk.Unlimited {
			return fmt.Errorf("%s: an overhead cannot be unlimited", name)
		}
		if known := strings.ToLower(name); slices.Contains([]string{"cpu", "memory", "gpu"}, known) {
			name = known
		}
		(*o)[name] = amount
	}
	return nil
}

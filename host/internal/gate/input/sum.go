package input

import (
	"fmt"
	"math/big"

	"github.com/berth-scheduler/berth/host/api"
)

// Sum is totals that are added up only if a policy reads them.
type Sum []api.Total

// MarshalJSON writes the exact sum.
func (s Sum) MarshalJSON() ([]byte, error) {
	if len(s) == 1 {
		return s[0].MarshalJSON()
	}
	sum := new(big.Rat)
	for _, total := range s {
		text, err := total.MarshalJSON()
		if err != nil {
			return nil, err
		}
		part, ok := new(big.Rat).SetString(string(text))
		if !ok {
			return nil, fmt.Errorf("cannot add %s", text)
		}
		sum.Add(sum, part)
	}
	decimals, _ := sum.FloatPrec()
	return []byte(sum.FloatString(decimals)), nil
}

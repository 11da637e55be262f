package cli

import (
	"math"
	"strconv"
)

// Price writes an amount of money to at most four decimals, as catalogues do.
func Price(amount float64) string {
	return strconv.FormatFloat(math.Round(amount*1e4)/1e4, 'f', -1, 64)
}

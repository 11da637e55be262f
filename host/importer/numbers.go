package importer

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

var (
	// grouped has thousands separators that cannot be a decimal mark.
	grouped = regexp.MustCompile(`^[1-9]\d{0,2}(?:(?:[\p{Zs}'’_]\d{3})+|(?:,\d{3}){2,}|(?:\.\d{3}){2,})$`)
	// ambiguous is a thousand times more in some countries than in others.
	ambiguous = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`)
	// negative has the forms of a spreadsheet's accounting formats too: -1, (1) and 1-.
	negative  = regexp.MustCompile(`^(?:-(.+)|\((.+)\)|(.+)-)$`)
	zeroCents = regexp.MustCompile(`[.,]0{1,2}$`)
	nonDigits = regexp.MustCompile(`\D`)
)

// whole reads a whole number from 0 to most.
func (r *row) whole(column string, most int64) int64 { return r.wholeOf(column, r.value(column), most) }

// integer reads a whole number of 32 bits, which may be negative.
func (r *row) integer(column string) int {
	if parts := negative.FindStringSubmatch(r.value(column)); parts != nil {
		return -int(r.wholeOf(column, strings.Join(parts[1:], ""), math.MaxInt32))
	}
	return int(r.whole(column, math.MaxInt32))
}

// ungrouped drops the comma of 1,024, where commas separate the cells.
func (r *row) ungrouped(text string) string {
	if r.commas && strings.Contains(text, ",") && ambiguous.MatchString(text) {
		return strings.Replace(text, ",", "", 1)
	}
	return text
}

func (r *row) wholeOf(column, text string, most int64) int64 {
	text = r.ungrouped(text)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		plain := zeroCents.ReplaceAllString(text, "")
		if grouped.MatchString(plain) || plain != text && ambiguous.MatchString(plain) {
			plain = nonDigits.ReplaceAllString(plain, "")
		}
		number, err = strconv.ParseFloat(plain, 64)
	}
	switch {
	case text == "":
		r.failf("%s is empty", column)
	case strings.ContainsAny(text, ".,") && ambiguous.MatchString(text):
		r.stopf("%s: %s is ambiguous; save numbers without thousands separators", column, tree.Quote(text))
	case err != nil || number != math.Trunc(number):
		r.failf("%s: expected a whole number, found %s", column, tree.Quote(text))
	case number < 0 || number > float64(most):
		r.failf("%s: %s is out of range: it must be from 0 to %d", column, text, most)
	default:
		return int64(number)
	}
	return 0
}

var (
	plainDecimal = regexp.MustCompile(`^\+?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$`)
	// groupedDecimal has thousands separators, and then the other mark before its decimals.
	groupedDecimal = regexp.MustCompile(`^([1-9]\d{0,2}(?:[\p{Zs}'’_,]\d{3})+)\.(\d+)$|^([1-9]\d{0,2}(?:[\p{Zs}'’_.]\d{3})+),(\d+)$`)
)

// decimal reads a number from 0 to most, with a point or a comma before its decimals.
// Prices often have three decimals, so in that column only a comma in a comma-separated file is doubted.
func (r *row) decimal(column, text string, most float64) float64 {
	if number, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 53); err == nil && float64(number) <= most {
		return float64(number)
	}
	plain := strings.Replace(text, ",", ".", 1)
	if parts := groupedDecimal.FindStringSubmatch(text); parts != nil {
		plain = nonDigits.ReplaceAllString(parts[1]+parts[3], "") + "." + parts[2] + parts[4]
	} else if grouped.MatchString(text) {
		plain = nonDigits.ReplaceAllString(text, "")
	}
	number, err := strconv.ParseFloat(plain, 64)
	switch comma := strings.Contains(text, ","); {
	case ambiguous.MatchString(text) && (comma && r.commas || !r.commas && column != priceColumn):
		r.stopf("%s: %s is ambiguous; save the file with commas between cells, decimal points and no thousands separators", column, tree.Quote(text))
	case err != nil || !plainDecimal.MatchString(plain):
		r.failf("%s: expected a number from 0, found %s", column, tree.Quote(text))
	case number > most:
		r.failf("%s: %s is out of range: it must be from 0 to %.0f", column, text, most)
	default:
		return number
	}
	return 0
}

// amount reads a number of some unit.
func (r *row) amount(column, text string, unit api.Quantity) api.Quantity {
	whole, fraction := math.Modf(r.decimal(column, r.ungrouped(text), float64(8*api.Pi/unit)))
	return api.Quantity(whole)*unit + api.Quantity(math.Round(fraction*float64(unit)))
}

// span reads a number of some unit of time, to the millisecond.
func (r *row) span(column, text string, unit api.Duration) api.Duration {
	return inUnits(r.decimal(column, r.ungrouped(text), float64(api.MaxDuration/unit)), unit)
}

func inUnits(number float64, unit api.Duration) api.Duration {
	return api.Duration(math.Round(number*float64(unit/millisecond))) * millisecond
}

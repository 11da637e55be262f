package importer

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

// plausibleBytes is the least bare number that is taken to count bytes, and not a larger unit.
const plausibleBytes = 16 * api.Mi

func hasUnit(text string) bool { return strings.TrimRightFunc(text, unicode.IsLetter) != text }

// pointed rewrites the decimal comma of a cell such as 1,5 GiB.
func (r *row) pointed(text string) string {
	if r.commas || ambiguous.MatchString(strings.TrimSpace(strings.TrimRightFunc(text, unicode.IsLetter))) {
		return text
	}
	return strings.Replace(text, ",", ".", 1)
}

// quantity reads a cell that has its own unit, or its heading's.
func (r *row) quantity(h heading) api.Quantity {
	resource, text := strings.TrimPrefix(h.column, sizePrefix), r.text(h.column)
	switch {
	case hasUnit(text):
		amount, err := api.ParseAmount(resource, r.pointed(text))
		if err != nil {
			r.failf("%s: %v", resource, err)
		}
		return amount
	case h.amountUnit != 0:
		return r.amount(resource, text, h.amountUnit)
	}
	amount := r.amount(resource, text, api.One)
	if inBytes(h.column) && amount > 0 && amount < plausibleBytes {
		r.stopf("%[1]s: %[2]s needs a unit: write %[2]sGi, or head the column %[1]s_gib or %[1]s_mib", resource, text)
	}
	return amount
}

// clockTime is as spreadsheets and Slurm write a duration: 1:30:00, or 2-01:30:00 with days.
var clockTime = regexp.MustCompile(`^(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)

// duration reads a cell that has its own unit, or its heading's.
func (r *row) duration(h heading) api.Duration {
	text := r.pointed(r.text(h.column))
	if parts := clockTime.FindStringSubmatch(text); parts != nil {
		text = "0" + parts[1] + "d" + parts[2] + "h" + parts[3] + "m" + parts[4] + "s"
	} else if words := strings.Fields(strings.ToLower(text)); len(words) == 2 && len(words[1]) > 1 && timeUnits[words[1]] != 0 {
		return r.span(h.column, words[0], timeUnits[words[1]])
	}
	switch {
	case hasUnit(text):
		duration, err := api.ParseDuration(text)
		if err != nil {
			r.failf("%s: %v", h.column, err)
		}
		return duration
	case strings.ContainsAny(text, ":/"):
		r.stopf("%s: %s is ambiguous: write a duration as 1:30:00 or 1h30m, and a date as 2024-01-31 09:00", h.column, tree.Quote(text))
	case h.timeUnit != 0:
		return r.span(h.column, r.text(h.column), h.timeUnit)
	case r.span(h.column, r.text(h.column), second) != 0:
		r.stopf("%[1]s: %[2]s needs a unit: write %[2]ss, or head the column %[1]s_seconds, %[1]s_minutes or %[1]s_hours", h.column, text)
	}
	return 0
}

var truths = invert(map[bool][]string{true: {"true", "t", "yes", "y", "1", "x"}, false: {"false", "f", "no", "n", "0"}})

func (r *row) truth(column string) bool {
	truth, known := truths[strings.ToLower(r.text(column))]
	if !known {
		r.failf("%s: expected true or false, found %s", column, tree.Quote(r.text(column)))
	}
	return truth
}

// pairs calls set for each part of a cell such as zone=a,model=T4.
func (r *row) pairs(column string, set func(key, value string)) {
	for part := range strings.FieldsFuncSeq(r.text(column), func(c rune) bool { return c == ',' || c == ';' || c == '\n' }) {
		key, value, found := strings.Cut(part, "=")
		if !found {
			r.failf("%s: expected KEY=VALUE, found %s", column, tree.Quote(part))
		}
		set(strings.TrimSpace(key), strings.TrimSpace(value))
	}
}

// alternatives reads the values of a selector: T4|V100, or T4, V100.
func alternatives(text string) (values api.Values) {
	for value := range strings.FieldsFuncSeq(text, func(c rune) bool { return c == '|' || c == ',' }) {
		if value = strings.TrimSpace(value); value != "" {
			values = append(values, value)
		}
	}
	return values
}

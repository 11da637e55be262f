package compare

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

// Check is a condition under which a contender fails. Make one with ParseCheck.
type Check struct {
	text, measure, operator string
	// The bound is the baseline's figure times the factor, plus the offset.
	factor, offset float64
}

// Verdict is how one contender's mean did on a check.
type Verdict struct {
	Check     string  `json:"check"`
	Contender string  `json:"contender"`
	Failed    bool    `json:"failed"`
	Value     float64 `json:"value"`
	Bound     float64 `json:"bound"`
	// Reason gives the value and the bound in words.
	Reason string `json:"reason"`
}

var (
	checkPattern = regexp.MustCompile(`^\s*([^<>=\s]+)\s*([<>]=?)\s*([^<>=]*[^<>=\s])\s*$`)
	boundPattern = regexp.MustCompile(`(?i)^baseline\s*(?:\*\s*([^\s+-]+))?\s*(?:([+-])\s*(.+))?$`)
)

// ParseCheck reads a condition such as pending > 0, wait_p99 > baseline*1.1 + 5s, or allocated.gpu < baseline - 0.5%.
func ParseCheck(text string) (Check, error) {
	parts := checkPattern.FindStringSubmatch(text)
	if parts == nil {
		return Check{}, api.ErrInvalid.Errorf("write a measure, one of < <= > >=, and a bound, as in 'wait_p99 > baseline*1.1'")
	}
	name, qualifier, _ := strings.Cut(parts[1], ".")
	if known := strings.ToLower(qualifier); slices.Contains([]string{api.CPU, api.Memory, api.GPU}, known) {
		qualifier = known
	}
	f, err := familyNamed(strings.ToLower(name), qualifier)
	if err != nil {
		return Check{}, err
	}
	c := Check{text: strings.TrimSpace(text), measure: f.measure(qualifier).Name, operator: parts[2]}
	if err := c.parseBound(parts[3], f.Unit); err != nil {
		return Check{}, api.ErrInvalid.Errorf("%v", err)
	}
	return c, nil
}

func familyNamed(name, qualifier string) (family, error) {
	var known []string
	for _, f := range families {
		switch known = append(known, f.Name); {
		case f.Name != name:
		case qualifier == "" && f.Label == "":
			return f, api.ErrInvalid.Errorf("%[1]s needs a resource, as in %[1]s.gpu", name)
		case qualifier != "" && f.qualified == "":
			return f, api.ErrInvalid.Errorf("%s takes no resource or priority", name)
		default:
			return f, nil
		}
	}
	return family{}, api.ErrInvalid.Errorf("%s", tree.Unknown("measure", name, known))
}

func (c *Check) parseBound(text string, unit Unit) (err error) {
	parts := boundPattern.FindStringSubmatch(text)
	if parts == nil {
		c.offset, err = unit.parse(text)
		return err
	}
	if c.factor = 1; parts[1] != "" {
		if c.factor, err = Count.parse(parts[1]); err != nil {
			return err
		}
	}
	if parts[3] != "" {
		c.offset, err = unit.parse(parts[3])
	}
	if parts[2] == "-" {
		c.offset = -c.offset
	}
	return err
}

func (c Check) holds(value, bound float64) bool {
	// Rounding must not tell apart figures that are the same.
	const noise = 1e-12
	if math.Abs(value-bound) <= noise*math.Abs(bound) {
		return strings.HasSuffix(c.operator, "=")
	}
	return value < bound == strings.HasPrefix(c.operator, "<")
}

// judge refuses a check on something that was not measured, as that could never fail.
func (r *Report) judge(checks []Check) error {
	for _, c := range checks {
		i := slices.IndexFunc(r.Measures, func(m Measure) bool { return m.Name == c.measure })
		if i < 0 {
			return api.ErrInvalid.Errorf("the check %q: this workload has no %s", c.text, c.measure)
		}
		bound, format := r.Contenders[0].Measures[c.measure].Mean*c.factor+c.offset, r.Measures[i].Unit.Format
		for _, contender := range r.Contenders[1:] {
			value := contender.Measures[c.measure].Mean
			reason := fmt.Sprintf("%s is %s, and the bound %s", c.measure, format(value), format(bound))
			r.Checks = append(r.Checks, Verdict{c.text, contender.Name, c.holds(value, bound), value, bound, reason})
		}
	}
	return nil
}

// Failed reports whether any contender failed a check.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Checks, func(v Verdict) bool { return v.Failed })
}

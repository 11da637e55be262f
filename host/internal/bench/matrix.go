package main

import (
	"flag"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	fleetSizes = flag.String("hosts", "", "the `sizes` of fleet for the awkward and features suites, rising (default 10,1000,10000,100000)")
	rowPattern = flag.String("rows", "", "in those suites, measure only the rows whose names match this `regexp`")
)

// The most that ten times the hosts may cost: where shapes repeat and one object is concerned, and otherwise.
const flat, linear = 2, 10

// judgedFrom is the smallest fleet whose growth counts. A smaller one cannot take the same requests.
const judgedFrom = 1000

// A matrix has a row for each thing that is measured, and a column for each size of fleet.
type matrix struct {
	sizes  []int
	wanted *regexp.Regexp
	rows   []*matrixRow
}

type matrixRow struct {
	name, unit string
	growth     float64
	values     []float64
}

func newMatrix(l *lab) (_ *matrix, err error) {
	m := &matrix{sizes: []int{10, 1000, 10_000, 100_000}}
	if l.quick {
		m.sizes = m.sizes[:1]
	}
	if m.wanted, err = regexp.Compile("(?i)" + *rowPattern); err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	if *fleetSizes != "" {
		m.sizes, err = parseSizes(*fleetSizes)
	}
	return m, err
}

func parseSizes(list string) (sizes []int, err error) {
	least := hostsPerRack
	for text := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil || size < least {
			return nil, fmt.Errorf("-hosts: want a number of at least %d, not %q", least, text)
		}
		sizes, least = append(sizes, size), size+1
	}
	return sizes, nil
}

func (m *matrix) wants(name string) bool { return name != "" && m.wanted.MatchString(name) }

// add gives a row its value for the next size.
func (m *matrix) add(name, unit string, growth, value float64) {
	at := slices.IndexFunc(m.rows, func(row *matrixRow) bool { return row.name == name })
	if at < 0 {
		at, m.rows = len(m.rows), append(m.rows, &matrixRow{name: name, unit: unit, growth: growth})
	}
	m.rows[at].values = append(m.rows[at].values, value)
}

// figures has for each row its worst growth over tenfold hosts, with its values as the note.
// With no step to judge, it has the last value.
func (m *matrix) figures() (figures []figure) {
	for _, row := range m.rows {
		row.rescale()
		f := figure{name: row.name, value: row.values[len(row.values)-1], unit: row.unit}
		if worst := m.worstGrowth(row.values); worst > 0 {
			f = figure{name: row.name, value: worst, unit: "x", target: atMost(row.growth)}
		}
		if len(row.values) > 1 {
			for _, value := range row.values {
				f.note += fmt.Sprintf("%8s ", digits(value))
			}
			f.note += row.unit + " "
		}
		f.note += "on " + m.describe(len(row.values))
		figures = append(figures, f)
	}
	return figures
}

// rescale gives a row of short times in microseconds.
func (r *matrixRow) rescale() {
	if r.unit == "ms" && slices.Max(r.values) < 1 {
		r.unit = "µs"
		for i := range r.values {
			r.values[i] *= 1000
		}
	}
}

func (m *matrix) worstGrowth(values []float64) (worst float64) {
	for i := 1; i < len(values); i++ {
		if m.sizes[i-1] >= judgedFrom {
			tenfolds := math.Log10(float64(m.sizes[i]) / float64(m.sizes[i-1]))
			worst = max(worst, math.Pow(values[i]/values[i-1], 1/tenfolds))
		}
	}
	return worst
}

func (m *matrix) describe(columns int) string {
	var sizes []string
	for _, size := range m.sizes[:columns] {
		if size%1000 == 0 {
			sizes = append(sizes, fmt.Sprint(size/1000, "k"))
		} else {
			sizes = append(sizes, fmt.Sprint(size))
		}
	}
	return strings.Join(sizes, "/") + " hosts"
}

package main

import (
	"fmt"
	"math"
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"
)

// A figure is one measured value. Its note gives a baseline, or what else a reader needs.
type figure struct {
	name   string
	value  float64
	unit   string
	target *target
	note   string
}

// A target is a bound in the figure's unit.
type target struct {
	words string
	bound float64
	holds func(value float64) bool
}

func atLeast(bound float64) *target {
	return &target{"at least", bound, func(value float64) bool { return value >= bound }}
}

func atMost(bound float64) *target {
	return &target{"at most", bound, func(value float64) bool { return value <= bound }}
}

func under(bound float64) *target {
	return &target{"under", bound, func(value float64) bool { return value < bound }}
}

type verdict string

const (
	met    verdict = "met"
	missed verdict = "MISSED"
)

// verdict is empty for a figure with no target.
func (f figure) verdict() verdict {
	switch {
	case f.target == nil:
		return ""
	case f.target.holds(f.value):
		return met
	}
	return missed
}

func (f figure) row() string {
	var goal string
	if f.target != nil {
		goal = f.target.words + " " + digits(f.target.bound)
	}
	return strings.TrimRight(fmt.Sprintf("  %-44s %9s %-7s %-17s %-7s %s", f.name, digits(f.value), f.unit, goal, f.verdict(), f.note), " ")
}

// digits keeps two decimals up to 100, which packing needs, and three below 1.
func digits(value float64) string {
	decimals := 0
	if size := math.Abs(value); size < 1 {
		decimals = 3
	} else if size < 100 {
		decimals = 2
	}
	return message.NewPrinter(language.English).Sprint(number.Decimal(value, number.MaxFractionDigits(decimals)))
}

package main

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// A goBenchmark is run by go test, in a package named from the top of the checkout.
type goBenchmark struct {
	pkg, pattern string
	// time is for -benchtime.
	time   string
	rounds int
}

// A quote makes a figure of a metric that a Go benchmark reports.
type quote struct {
	benchmark, metric string
	name, unit        string
	target            *target
}

// quote runs a benchmark, and returns the median of each quoted metric.
func (b goBenchmark) quote(ctx context.Context, quotes ...quote) ([]figure, error) {
	cmd := exec.CommandContext(ctx, "go", "test", "./"+b.pkg, "-run=^$", "-bench="+b.pattern, "-benchtime="+b.time, fmt.Sprint("-count=", b.rounds))
	output, err := cmd.CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, output)
	}
	return quoted(string(output), quotes)
}

var resultLine = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?[ \t]+\d+[ \t]+(.+)$`)

func quoted(output string, quotes []quote) (figures []figure, err error) {
	reported := map[[2]string][]float64{}
	for _, line := range resultLine.FindAllStringSubmatch(output, -1) {
		for pairs := strings.Fields(line[2]); len(pairs) >= 2; pairs = pairs[2:] {
			if value, err := strconv.ParseFloat(pairs[0], 64); err == nil {
				key := [2]string{line[1], pairs[1]}
				reported[key] = append(reported[key], value)
			}
		}
	}
	for _, q := range quotes {
		values := reported[[2]string{q.benchmark, q.metric}]
		if len(values) == 0 {
			return figures, fmt.Errorf("no %s of Benchmark%s in:\n%s", q.metric, q.benchmark, output)
		}
		figures = append(figures, medianOf(q.name, values, q.unit, q.target))
	}
	return figures, nil
}

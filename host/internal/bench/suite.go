package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

// A suite measures one subject. It returns the figures that it got, even with an error.
type suite struct {
	name, about string
	run         func(context.Context, *lab) ([]figure, error)
}

var suites []suite

func register(name, about string, run func(context.Context, *lab) ([]figure, error)) {
	suites = append(suites, suite{name, about, run})
}

func choose(all []suite, pattern string) ([]suite, error) {
	wanted, err := regexp.Compile("(?i)" + pattern)
	if err != nil {
		return nil, fmt.Errorf("ONLY: %w", err)
	}
	var chosen []suite
	var names []string
	for _, s := range all {
		if names = append(names, s.name); wanted.MatchString(s.name) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("ONLY: %q matches none of %s", pattern, strings.Join(names, ", "))
	}
	return chosen, nil
}

// runSuites fails if a suite could not measure. A missed target is only
// reported, since it may be the machine's doing.
func runSuites(ctx context.Context, out io.Writer, l *lab, chosen []suite) error {
	verdicts := map[verdict]int{}
	var skipped, failed []string
	for _, s := range chosen {
		fmt.Fprintf(out, "\n%s: %s\n", s.name, s.about)
		figures, err := s.run(ctx, l)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		for _, f := range figures {
			fmt.Fprintln(out, f.row())
			verdicts[f.verdict()]++
		}
		if errors.Is(err, errLacking) {
			fmt.Fprintf(out, "  skipped: %v\n", err)
			skipped = append(skipped, s.name)
		} else if err != nil {
			fmt.Fprintf(out, "  FAILED: %v\n", err)
			failed = append(failed, s.name)
		}
	}
	fmt.Fprintf(out, "\nTargets: %d met, %d missed.\n", verdicts[met], verdicts[missed])
	if len(skipped) > 0 {
		fmt.Fprintf(out, "Skipped for want of data or a program: %s.\n", strings.Join(skipped, ", "))
	}
	if len(failed) > 0 {
		return fmt.Errorf("could not measure %s", strings.Join(failed, ", "))
	}
	return nil
}

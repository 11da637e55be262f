package importer

import (
	"regexp"
	"slices"
	"time"

	"maps"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/tree"
)

var (
	dayLayouts   = []string{"2006-1-2", "2006/1/2", "2.1.2006", "2 Jan 2006", "2-Jan-2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006"}
	clockLayouts = append(zonedClocks(), "", " 3:04:05 PM", " 3:04 PM")
	fourDigits   = regexp.MustCompile(`\d{4}`)
)

// zonedClocks gives the layouts of a 24-hour time after a date, with or without seconds and a zone.
func zonedClocks() (layouts []string) {
	for _, zone := range []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
		for _, clock := range []string{" 15:04:05", "T15:04:05", " 15:04", "T15:04"} {
			layouts = append(layouts, clock+zone)
		}
	}
	return layouts
}

// The orders in which a day and a month between slashes may come.
const (
	dayFirst = iota
	monthFirst
)

// date is a cell's time in each order. One that it cannot be in is zero.
type date struct {
	text     string
	readings [2]time.Time
}

func parseDate(text string) (d date, ok bool) {
	if len(text) < len("2006-1-2") || !fourDigits.MatchString(text) {
		return d, false
	}
	if at := parseTime(text, dayLayouts...); !at.IsZero() {
		return date{text, [2]time.Time{at, at}}, true
	}
	d = date{text, [2]time.Time{dayFirst: parseTime(text, "2/1/2006"), monthFirst: parseTime(text, "1/2/2006")}}
	return d, !d.readings[dayFirst].IsZero() || !d.readings[monthFirst].IsZero()
}

// parseTime takes a time without a zone to be in UTC.
func parseTime(text string, days ...string) time.Time {
	for _, day := range days {
		for _, clock := range clockLayouts {
			if at, err := time.Parse(day+clock, text); err == nil {
				return at
			}
		}
	}
	return time.Time{}
}

// dateOrder is the one that all the dates allow. It is an error if they allow both, and that matters.
func (s *sheet) dateOrder(places []int) (int, error) {
	allows := func(order int) bool {
		return !slices.ContainsFunc(places, func(i int) bool { return s.dates[i].readings[order].IsZero() })
	}
	differs := slices.IndexFunc(places, func(i int) bool { return !s.dates[i].readings[dayFirst].Equal(s.dates[i].readings[monthFirst]) })
	switch {
	case differs < 0, allows(dayFirst) && !allows(monthFirst):
		return dayFirst, nil
	case allows(monthFirst) && !allows(dayFirst):
		return monthFirst, nil
	}
	i := places[differs]
	return 0, api.ErrInvalid.Errorf("%s: at: %s is ambiguous, as the column does not show whether days or months come first: write dates as 2024-01-31 09:00",
		s.Entries[i].Pos, tree.Quote(s.dates[i].text))
}

// countFromFirstDate starts the clock at the earliest date.
func (s *sheet) countFromFirstDate() error {
	places := slices.Sorted(maps.Keys(s.dates))
	order, err := s.dateOrder(places)
	if err != nil || len(places) == 0 {
		return err
	}
	at := func(i int) time.Time { return s.dates[i].readings[order] }
	first := at(slices.MinFunc(places, func(a, b int) int { return at(a).Compare(at(b)) }))
	for _, i := range places {
		if s.Entries[i].At = api.Duration(at(i).Sub(first)); s.Entries[i].At > api.MaxDuration {
			return api.ErrInvalid.Errorf("%s: at: more than 100 years after the earliest date, %s", s.Entries[i].Pos, first.Format(time.DateOnly))
		}
	}
	return nil
}

package importer

import (
	"regexp"
	"time"

	"github.com/berth-scheduler/berth/host/api"
)

// A day and a month between slashes come in either order, so no layout has them.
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

// parseDate takes a date without a zone to be in UTC.
func parseDate(text string) (time.Time, bool) {
	if len(text) < len("2006-1-2") || !fourDigits.MatchString(text) {
		return time.Time{}, false
	}
	for _, day := range dayLayouts {
		for _, clock := range clockLayouts {
			if date, err := time.Parse(day+clock, text); err == nil {
				return date, true
			}
		}
	}
	return time.Time{}, false
}

// countFromFirstDate starts the clock at the earliest date.
func (s *sheet) countFromFirstDate() error {
	var first time.Time
	for _, date := range s.dates {
		if first.IsZero() || date.Before(first) {
			first = date
		}
	}
	for i := range s.Entries {
		date, dated := s.dates[i]
		if !dated {
			continue
		}
		if s.Entries[i].At = api.Duration(date.Sub(first)); s.Entries[i].At > api.MaxDuration {
			return api.ErrInvalid.Errorf("%s: at: more than 100 years after the earliest date, %s", s.Entries[i].Pos, first.Format(time.DateOnly))
		}
	}
	return nil
}

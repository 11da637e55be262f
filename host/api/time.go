package api

import (
	"math"
	"time"
)

// Duration is a span of time in nanoseconds, written as in Go, with d for days.
type Duration int64

// Never is longer than any other duration.
const Never Duration = math.MaxInt64

// Time is a moment in nanoseconds since 1970, written as RFC 3339. Zero is no time.
type Time int64

// Forever is later than any other time.
const Forever Time = math.MaxInt64

// TimeOf converts from the standard library's time.
func TimeOf(t time.Time) Time { return Time(t.UnixNano()) }

// Std converts to the standard library's time, in UTC.
func (t Time) Std() time.Time { return time.Unix(0, int64(t)).UTC() }

// Add returns t+d for a d that is not negative, or Forever if that is out of range.
func (t Time) Add(d Duration) Time {
	if Time(d) > Forever-t {
		return Forever
	}
	return t + Time(d)
}

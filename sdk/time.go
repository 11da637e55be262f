package sdk

// Time is a moment in nanoseconds since 1970. Zero means unknown or never.
type Time int64

// Duration is a span of time in nanoseconds.
type Duration int64

// Common durations.
const (
	Second Duration = 1e9
	Minute          = 60 * Second
	Hour            = 60 * Minute
)

// Add returns the moment d after t.
func (t Time) Add(d Duration) Time { return t + Time(d) }

// Sub returns the time from earlier to t.
func (t Time) Sub(earlier Time) Duration { return Duration(t - earlier) }

// Seconds returns the duration in seconds.
func (d Duration) Seconds() float64 { return float64(d) / float64(Second) }

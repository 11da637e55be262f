package dashboard

import (
	"cmp"
	"encoding/json"
	"iter"
	"math"
	"slices"

	"github.com/berth-scheduler/berth/host/api"
)

const (
	// columns is the number of equal steps in which a window is drawn.
	columns = 720
	// maxHoldings bounds the work of drawing a window, with each occurrence of a period counted.
	maxHoldings = 100_000
)

// A window is the stretch of time that the timeline shows.
type window struct {
	from   api.Time
	length api.Duration
}

func (w window) to() api.Time { return w.from.Add(w.length) }

func (w window) step() api.Time { return api.Time(w.length / columns) }

// holdings yields what a reservation holds within the window, in order of time.
func (w window) holdings(r *api.Reservation) iter.Seq[api.Holding] {
	return func(yield func(api.Holding) bool) {
		period, shift := api.Time(r.Period), api.Time(0)
		if period > 0 {
			shift = max(0, w.from-r.Status.End) / period * period
		}
		for ; len(r.Status.Allocation) > 0 && r.Status.Start+shift < w.to(); shift += period {
			for _, held := range r.Status.Allocation {
				held.From, held.To = max(held.From+shift, w.from), min(held.To+shift, w.to())
				if held.From < held.To && !yield(held) {
					return
				}
			}
			if period == 0 {
				return
			}
		}
	}
}

func (w window) canDraw(all []*api.Reservation) bool {
	left := maxHoldings
	for _, r := range all {
		for range w.holdings(r) {
			if left--; left < 0 {
				return false
			}
		}
	}
	return true
}

// column is the one that a moment of the window falls in.
func (w window) column(t api.Time) int { return int((t - w.from) / w.step()) }

// A bar covers the columns in which a reservation holds something.
type bar struct{ X, Width int }

func (w window) bars(r *api.Reservation) (bars []bar) {
	for held := range w.holdings(r) {
		first, end := w.column(held.From), w.column(held.To-1)+1
		if n := len(bars); n > 0 && first <= bars[n-1].X+bars[n-1].Width {
			bars[n-1].Width = end - bars[n-1].X
		} else {
			bars = append(bars, bar{first, end - first})
		}
	}
	return bars
}

// peaks is the most of a resource that is booked at any one moment of each column.
func (w window) peaks(all []*api.Reservation, resource string) []float64 {
	// Thousandths are whole numbers, so what is added is taken away exactly.
	type change struct {
		at          api.Time
		thousandths float64
	}
	var changes []change
	for _, r := range all {
		for held := range w.holdings(r) {
			amount := math.Round(held.Amount[resource].Float() * float64(api.One))
			changes = append(changes, change{held.From, amount}, change{held.To, -amount})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	peaks, booked := make([]float64, columns), 0.0
	for i, c := range changes {
		if booked += c.thousandths; i+1 < len(changes) && changes[i+1].at > c.at {
			for column := w.column(c.at); column <= w.column(changes[i+1].at-1); column++ {
				peaks[column] = max(peaks[column], booked/float64(api.One))
			}
		}
	}
	return peaks
}

// chart is the JSON of booking-chart.js.
func (w window) chart(all []*api.Reservation, resource string, capacity api.Total) (string, error) {
	data := struct {
		Unit     string    `json:"unit"`
		From     float64   `json:"from"`
		Step     float64   `json:"step"`
		Booked   []float64 `json:"booked"`
		Capacity *float64  `json:"capacity"`
	}{Unit: resource, From: float64(w.from) / 1e9, Step: float64(w.step()) / 1e9, Booked: w.peaks(all, resource)}
	scale := 1.0
	if resource == api.Memory {
		scale, data.Unit = 1<<30, "GiB"
	}
	for i := range data.Booked {
		data.Booked[i] /= scale
	}
	if limit := capacity.Float(); !math.IsInf(limit, 0) {
		data.Capacity = new(limit / scale)
	}
	text, err := json.Marshal(data)
	return string(text), err
}

// ticks label the start of each quarter of the window.
func (w window) ticks() []string {
	layout := "15:04"
	if w.to().Std().AddDate(0, 0, -1).After(w.from.Std()) {
		layout = "Jan 2"
	}
	ticks := []string{"now"}
	for quarter := range api.Duration(3) {
		ticks = append(ticks, w.from.Add(w.length/4*(quarter+1)).Std().Format(layout))
	}
	return ticks
}

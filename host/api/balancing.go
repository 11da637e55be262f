package api

import (
	"fmt"
	"maps"
	"math"
)

// Balancing moves tasks from the most loaded hosts of a pool to the least.
type Balancing struct {
	Enabled bool `json:"enabled"`
	// Threshold is, by resource, the ratio of the highest load to the lowest above which it starts. The default is 1.
	Threshold map[string]float64 `json:"threshold,omitempty"`
	// Activity is the load that the highest must be above.
	Activity Resources `json:"activity,omitempty"`
}

func (b Balancing) clone() Balancing {
	b.Threshold, b.Activity = maps.Clone(b.Threshold), maps.Clone(b.Activity)
	return b
}

func (c *checker) sharing(p *Pool) {
	p.Buffer = byResource(c, p.Buffer, "buffer", func(name string, share float64) {
		if valid := share >= 0 && share <= 1; !valid {
			c.flaw(fmt.Sprintf("%v is out of range: it is a share from 0 to 1", share), "buffer", name)
		}
	})
	c.within("balancing", func() {
		b := &p.Balancing
		b.Threshold = byResource(c, b.Threshold, "threshold", func(name string, ratio float64) {
			if valid := ratio >= 1 && ratio <= math.MaxInt32; !valid {
				c.flaw(fmt.Sprintf("%v is out of range: it is a ratio of at least 1", ratio), "threshold", name)
			}
		})
		if b.Activity = c.finite(b.Activity, "activity"); len(b.Activity) == 0 {
			b.Activity = nil
		}
	})
}

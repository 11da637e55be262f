package api

import "math"

// Quantity is an amount of a resource, in thousandths of its natural unit:
// cores, bytes, devices.
type Quantity int64

// Units for writing quantities in Go: 500 * Milli, 8 * One, 32 * Gi.
const (
	Milli Quantity = 1
	One            = 1000 * Milli
	Ki             = 1024 * One
	Mi             = 1024 * Ki
	Gi             = 1024 * Mi
	Ti             = 1024 * Gi
	Pi             = 1024 * Ti

	// Unlimited is a legal capacity.
	Unlimited Quantity = math.MaxInt64
)

// The resources that Berth knows by name. Any other name works too.
const (
	CPU    = "cpu"
	Memory = "memory"
	GPU    = "gpu"
)

// Resources maps resource names to amounts.
type Resources map[string]Quantity

package api

import (
	"fmt"
	"maps"
	"math"
)

// KindFlavor is the kind of a Flavor.
const KindFlavor Kind = "Flavor"

// The limits of flavors.
const (
	MaxFlavors = 10_000
	MaxPrice   = 1e9
)

// DiskSpeed is how fast a flavor's disk is.
type DiskSpeed string

// The disk speeds.
const (
	DiskFast DiskSpeed = "fast"
	DiskSlow DiskSpeed = "slow"
)

// StorageType is where a flavor's disk is.
type StorageType string

// The storage types. A remote disk is made in any size up to the flavor's.
const (
	StorageLocal  StorageType = "local"
	StorageRemote StorageType = "remote"
)

// Flavor is a type of host on offer. Flavors belong to no pool: each pool says which it uses.
type Flavor struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	// Labels are given to the hosts that are bought.
	Labels Labels `json:"labels"`
	// Size is what the provider lists. The pool's resource-calculator says how much of it tasks can use.
	Size Resources `json:"size"`
	// Price is for one hour. A flavor without one is never bought.
	Price *float64 `json:"price,omitempty"`
	// Slots limits the tasks on one host; 0 is no limit.
	Slots       int         `json:"slots,omitempty"`
	DiskSpeed   DiskSpeed   `json:"disk_speed"`
	StorageType StorageType `json:"storage_type"`
}

// Ref implements Object.
func (f *Flavor) Ref() Ref { return Ref{KindFlavor, f.Name} }

// Clone returns a deep copy.
func (f *Flavor) Clone() *Flavor {
	if f = copyOf(f); f == nil {
		return nil
	}
	f.Labels, f.Size, f.Price = maps.Clone(f.Labels), maps.Clone(f.Size), copyOf(f.Price)
	return f
}

func (c *checker) flavor(f *Flavor) *Flavor {
	f.Kind, f.Labels, f.Size = KindFlavor, c.labels(f.Labels), c.resources(f.Size, "size")
	if len(f.Size) == 0 {
		c.flaw("needs at least one resource", "size")
	}
	if gpus := f.Size[GPU]; gpus > MaxDevices*One || gpus%One != 0 {
		c.flaw(fmt.Sprintf("%s is not a whole number of devices up to %d", gpus, MaxDevices), "size", GPU)
	}
	c.price(f.Price, "price")
	c.between(f.Slots, 0, math.MaxInt32, "slots")
	f.DiskSpeed = checkWord(c, f.DiskSpeed, DiskFast, []DiskSpeed{DiskFast, DiskSlow}, "disk_speed")
	f.StorageType = checkWord(c, f.StorageType, StorageLocal, []StorageType{StorageLocal, StorageRemote}, "storage_type")
	return f
}

func (c *checker) price(price *float64, field string) {
	if price != nil && !(*price >= 0 && *price <= MaxPrice) {
		c.flaw(fmt.Sprintf("%v is out of range: it must be from 0 to %.0f", *price, MaxPrice), field)
	}
}

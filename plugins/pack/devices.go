package pack

import (
	"math"

	"github.com/berth-scheduler/berth/sdk"
)

const (
	// fine is how many units of a wasteTable make a thousandth of a GPU.
	fine = 1 << 16
	// roomMask turns any room into an index, and one below zero into an index above sdk.Unit.
	roomMask = 2047
	// noRoom is more waste than a device can hold.
	noRoom = 4 * sdk.Unit * fine
)

// wasteTable is expectedWaste in integers, which can be compared without a branch.
type wasteTable [roomMask + 1]int64

func (w *wasteTable) fill(waste []float64) {
	for room, expected := range waste {
		w[room], w[roomMask-room] = int64(expected*fine), noRoom
	}
}

func thousandths(waste int64) float64 { return float64(float64(waste) / fine) }

// option is one device for a part, packed so that the best is the least: by the
// growth of its waste, then the room on it, then its place.
type option int64

const roomShift, growthShift = 20, 32

func (o option) growth() int64            { return int64(o) >> growthShift }
func (o option) device() sdk.DeviceChoice { return sdk.OnDevice(int(o & (1<<roomShift - 1))) }

// survey returns the devices' expected waste now, and the best of them for a part.
// As WASM a jump costs less in a function with few variables, so this loop keeps its own.
//
//go:noinline
func (w *wasteTable) survey(devices []int64, part int64) (waste int64, best option) {
	// No part at all grows no waste, even on a host without devices.
	best = math.MaxInt64 * option(min(part, 1))
	for i, room := range devices {
		now := w[room&roomMask]
		waste += now
		best = min(best, option((w[(room-part)&roomMask]-now)<<growthShift|room<<roomShift|int64(i)))
	}
	return waste, best
}

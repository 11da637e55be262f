package sdk

import (
	"math"
	"unsafe"
)

// Hosts is a batch of hosts as flat numbers, the same in memory as on the wire,
// so that nothing is parsed or allocated per host. Read it with Len and At.
//
// A row is the capacity vector, the free vector, a span of Devices, and for each
// label a span of Text (-1 if absent) and the bits of its number. A span is
// offset<<32 | length.
type Hosts struct {
	Resources, Labels int
	Rows              []int64
	Devices           []int64
	Text              []byte
}

func (hs *Hosts) stride() int { return 2*hs.Resources + 1 + 2*hs.Labels }

// Len is the number of hosts.
func (hs *Hosts) Len() int {
	// In WebAssembly a signed division would be a call.
	return int(uint32(len(hs.Rows)) / uint32(hs.stride()))
}

// At returns host i.
func (hs *Hosts) At(i int) Host { return Host{hs, i * hs.stride()} }

// Reset empties the batch and sets its layout.
func (hs *Hosts) Reset(resources, labels int) {
	hs.Resources, hs.Labels = resources, labels
	hs.Rows = hs.Rows[:0]
	hs.Devices = hs.Devices[:0]
	hs.Text = hs.Text[:0]
}

// Append adds a host. Its amounts are the capacity vector, then the free vector.
func (hs *Hosts) Append(amounts, devices []int64, labels []Label) {
	hs.Rows = append(append(hs.Rows, amounts...), span(len(hs.Devices), len(devices)))
	hs.Devices = append(hs.Devices, devices...)
	for _, label := range labels {
		text := int64(-1)
		if label.Present {
			text = span(len(hs.Text), len(label.Text))
			hs.Text = append(hs.Text, label.Text...)
		}
		hs.Rows = append(hs.Rows, text, int64(math.Float64bits(label.Number)))
	}
}

func span(offset, length int) int64 { return int64(offset)<<32 | int64(length) }

// Host is one host of a batch, before the task is placed on it.
type Host struct {
	batch *Hosts
	row   int
}

// Capacity is the host's size in a resource, such as CPU.
func (h Host) Capacity(resource int) int64 { return h.batch.Rows[h.row+resource] }

// Free is the room that it has left in a resource.
func (h Host) Free(resource int) int64 { return h.batch.Rows[h.row+h.batch.Resources+resource] }

// Devices is the room left on each GPU, from 0 to Unit.
func (h Host) Devices() []int64 {
	at := h.batch.Rows[h.row+2*h.batch.Resources]
	return h.batch.Devices[at>>32:][:uint32(at)]
}

// Label returns the label with this place in Reads.HostLabels. Its text is
// valid only during the call.
func (h Host) Label(i int) Label {
	words := h.batch.Rows[h.row+2*h.batch.Resources+1+2*i:]
	if words[0] < 0 {
		return Label{Number: math.NaN()}
	}
	text := h.batch.Text[words[0]>>32:][:uint32(words[0])]
	return Label{true, unsafe.String(unsafe.SliceData(text), len(text)), math.Float64frombits(uint64(words[1]))}
}

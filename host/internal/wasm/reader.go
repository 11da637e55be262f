package wasm

import (
	"encoding/binary"
	"fmt"
)

// malformed is the panic by which the rewriter gives up on a module.
type malformed struct{ error }

func refuse(format string, args ...any) { panic(malformed{fmt.Errorf(format, args...)}) }

// reader walks a part of a module, and refuses it at the first overrun.
type reader []byte

func (r *reader) bytes(count uint32) []byte {
	if uint64(count) > uint64(len(*r)) {
		refuse("it is cut short")
	}
	taken := (*r)[:count]
	*r = (*r)[count:]
	return taken
}

func (r *reader) byte() byte { return r.bytes(1)[0] }

// number reads any LEB128 integer, as it is encoded.
func (r *reader) number() []byte {
	for i, b := range *r {
		if b < 0x80 {
			return r.bytes(uint32(i + 1))
		}
	}
	return r.bytes(uint32(len(*r) + 1))
}

func (r *reader) u32() uint32 {
	encoded := r.number()
	value, _ := binary.Uvarint(encoded)
	if len(encoded) > binary.MaxVarintLen32 || value >= 1<<32 {
		refuse("a number is out of range")
	}
	return uint32(value)
}

// count reads the length of a vector. Since wazero allocates by lengths that
// it has not checked, each must pass through here before wazero sees it.
func (r *reader) count() uint32 {
	count := r.u32()
	if uint64(count) > uint64(len(*r)) {
		refuse("it is cut short")
	}
	return count
}

// sized reads bytes that follow their length.
func (r *reader) sized() reader { return r.bytes(r.u32()) }

// since returns what was read since the reader was at start.
func (r *reader) since(start reader) []byte { return start[:len(start)-len(*r)] }

func (r *reader) end() {
	if len(*r) > 0 {
		refuse("a section or function goes on past its end")
	}
}

// valueType admits only the one-byte types of WebAssembly 2.0.
func (r *reader) valueType() byte {
	t := r.byte()
	if !isValueType(t) {
		refuse("the type 0x%02x is not part of WebAssembly 2.0", t)
	}
	return t
}

func isValueType(t byte) bool {
	return t >= typeV128 && t <= typeI32 || t == typeFuncRef || t == typeExternRef
}

func (r *reader) limits() (least, most uint32) {
	switch r.byte() {
	case 0:
		return r.u32(), 1<<32 - 1
	case 1:
		return r.u32(), r.u32()
	}
	refuse("shared and 64-bit memories and tables are not supported")
	return 0, 0
}

func appendU32(out []byte, value uint32) []byte { return binary.AppendUvarint(out, uint64(value)) }

func appendSized(out, content []byte) []byte {
	return append(appendU32(out, uint32(len(content))), content...)
}

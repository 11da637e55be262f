package wasm

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableSet     = 0x26
	opFirstLoad    = 0x28
	opLastStore    = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI64LtS       = 0x53
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI64Sub       = 0x7d
	opI64ShrU      = 0x88
	opI64ExtendU   = 0xad
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opMisc         = 0xfc
	opVector       = 0xfd
)

// cost is how an instruction is metered.
type cost int

const (
	cheap cost = iota
	// slow leaves native code, and counts as a step by itself.
	slow
	// byBytes and byEntries take time by the length on top of the stack.
	byBytes
	byEntries
)

// instruction copies the instruction that begins with op. It refuses what it
// does not know, because it could not find the next one.
func (w *rewriter) instruction(out []byte, op byte, r *reader) ([]byte, cost) {
	out = append(out, op)
	switch op {
	case opCall:
		return w.function(out, r), cheap
	case opRefFunc:
		return w.function(out, r), slow
	}
	start := *r
	price := skipImmediates(op, r)
	return append(out, r.since(start)...), price
}

func skipImmediates(op byte, r *reader) cost {
	switch {
	case op >= opFirstNumeric && op <= opLastNumeric, op == opUnreachable, op == opNop, op == opElse, op == opEnd,
		op == opReturn, op == opDrop, op == opSelect, op == opRefIsNull:
	case op >= opLocalGet && op <= opTableSet, op == opBr, op == opBrIf:
		r.u32()
	case op == opI32Const, op == opI64Const:
		r.number()
	case op >= opFirstLoad && op <= opLastStore, op == opCallIndirect:
		r.u32()
		r.u32()
	case op == opBlock, op == opLoop, op == opIf:
		skipBlockType(r)
	case op == opBrTable:
		for range r.count() + 1 {
			r.u32()
		}
	case op == opSelectTyped:
		if r.byte() != 1 {
			refuse("a select must have one type")
		}
		r.valueType()
	case op == opRefNull:
		r.valueType()
	case op == opMemorySize:
		skipMemoryIndex(r)
	case op == opMemoryGrow:
		skipMemoryIndex(r)
		return slow
	case op == opF32Const:
		r.bytes(4)
	case op == opF64Const:
		r.bytes(8)
	case op == opMisc:
		return skipMisc(r)
	case op == opVector:
		skipVector(r)
	default:
		refuse("the instruction 0x%02x is not part of WebAssembly 2.0", op)
	}
	return cheap
}

func skipBlockType(r *reader) {
	encoded := r.number()
	isIndex := encoded[len(encoded)-1]&0x40 == 0
	if !isIndex && (len(encoded) > 1 || encoded[0] != typeEmpty && !isValueType(encoded[0])) {
		refuse("the type 0x%02x is not part of WebAssembly 2.0", encoded[0])
	}
}

// skipMemoryIndex admits only the one spelling that every part of wazero reads alike.
func skipMemoryIndex(r *reader) {
	if r.byte() != 0 {
		refuse("only one memory is supported")
	}
}

// subOpcode admits only the shortest spelling, for the same reason.
func subOpcode(r *reader) uint32 {
	start := *r
	op := r.u32()
	if len(r.since(start)) != len(appendU32(nil, op)) {
		refuse("an instruction's number is padded")
	}
	return op
}

func skipMisc(r *reader) cost {
	const memoryInit, dataDrop, memoryCopy, memoryFill = 8, 9, 10, 11
	const tableInit, elemDrop, tableCopy, tableGrow, tableSize, tableFill = 12, 13, 14, 15, 16, 17
	switch op := subOpcode(r); op {
	case 0, 1, 2, 3, 4, 5, 6, 7: // saturating truncations
	case dataDrop, elemDrop, tableSize:
		r.u32()
	case memoryInit:
		r.u32()
		skipMemoryIndex(r)
		return byBytes
	case memoryCopy:
		skipMemoryIndex(r)
		skipMemoryIndex(r)
		return byBytes
	case memoryFill:
		skipMemoryIndex(r)
		return byBytes
	case tableInit, tableCopy:
		r.u32()
		r.u32()
		return byEntries
	case tableGrow, tableFill:
		r.u32()
		return byEntries
	default:
		refuse("the instruction 0xfc %d is not part of WebAssembly 2.0", op)
	}
	return cheap
}

func skipVector(r *reader) {
	switch op := subOpcode(r); {
	case op <= 0x0b, op == 0x5c, op == 0x5d: // loads and stores
		r.u32()
		r.u32()
	case op <= 0x0d: // const and shuffle
		r.bytes(16)
	case op >= 0x15 && op <= 0x22: // lanes
		r.byte()
	case op >= 0x54 && op <= 0x5b: // loads and stores of lanes
		r.u32()
		r.u32()
		r.byte()
	case op > 0xff:
		refuse("the instruction 0xfd %d is not part of WebAssembly 2.0", op)
	}
}

package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble's write-ahead log is blocks of chunks. A chunk's header has its checksum, length and kind, and the log's number.
const (
	logBlock                   = 32 << 10
	lengthAt, kindAt, numberAt = 4, 6, 7
	// A store's first log has short headers. The kinds of either are: a whole batch, its first chunk, a middle one, its last.
	shortHeader, firstShortKind = 11, 5
	longHeader, firstLongKind   = 19, 9
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checkLog finds damage that Pebble would take for a crash, dropping all that follows: its own check fails once
// batches cross blocks. Each batch is synced before the next is written, so a crash leaves none after a bad chunk.
func checkLog(fs vfs.FS, dir string) error {
	name, number, err := newestLog(fs, dir)
	if err != nil {
		return err
	}
	file, err := fs.Open(fs.PathJoin(dir, name))
	if err != nil {
		return err
	}
	defer file.Close()
	for block, broken := make([]byte, logBlock), false; ; {
		n, err := io.ReadFull(file, block)
		for rest := block[:n]; len(rest) >= shortHeader; {
			switch size, beginsBatch := soundChunk(rest, number); {
			case size == 0:
				// Too little for a header may be padding. A length may be what is wrong, so the next chunk may begin anywhere.
				broken, rest = broken || len(rest) >= longHeader, rest[1:]
			case broken && beginsBatch:
				return fmt.Errorf("its write-ahead log %s has a bad checksum before its last batch", name)
			default:
				rest = rest[size:]
			}
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// soundChunk returns the size of the chunk that data begins with. It is 0 for a bad one, or one left by an earlier use of the file.
func soundChunk(data []byte, log uint64) (size int, beginsBatch bool) {
	header, part := longHeader, data[kindAt]-firstLongKind
	if data[kindAt] < firstLongKind {
		header, part = shortHeader, data[kindAt]-firstShortKind
	}
	size = header + int(binary.LittleEndian.Uint16(data[lengthAt:]))
	if binary.LittleEndian.Uint32(data[numberAt:]) != uint32(log) || size > len(data) || binary.LittleEndian.Uint32(data) != checksum(data[kindAt:size]) {
		return 0, false
	}
	return size, part <= 1
}

func checksum(data []byte) uint32 {
	const rotation, delta = -15, 0xa282ead8
	return bits.RotateLeft32(crc32.Checksum(data, castagnoli), rotation) + delta
}

// newestLog is the only one that a crash can leave unfinished.
func newestLog(fs vfs.FS, dir string) (newest string, number uint64, err error) {
	names, err := fs.List(dir)
	for _, name := range names {
		digits, isLog := strings.CutSuffix(name, ".log")
		if n, _ := strconv.ParseUint(digits, 10, 64); isLog && n >= number {
			newest, number = name, n
		}
	}
	return newest, number, err
}

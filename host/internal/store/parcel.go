package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/klauspost/compress/zstd"
)

// A parcel carries changes out of a database: a journal's entry, its snapshot
// or a backup. After a line with the format come Pebble batches, each as its
// length and a zstd frame with a checksum, and last a length of zero.
type parcel []byte

const (
	parcelMagic = "berth store, format "
	// dumpBatchBytes bounds what a dump holds uncompressed.
	dumpBatchBytes = 4 << 20
)

// Neither can fail with these options.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBatchBytes+dumpBatchBytes))
		return decoder
	})
)

// ErrNoBackup is a file that is something else.
var ErrNoBackup = errors.New("not a backup of Berth")

// IsBackup reports whether a file begins as a parcel does.
func IsBackup(file io.Reader) bool {
	start, _ := io.ReadAll(io.LimitReader(file, int64(len(parcelMagic))))
	return string(start) == parcelMagic
}

func newParcel() parcel { return fmt.Appendf(nil, "%s%d\n", parcelMagic, format) }

func (p parcel) with(batch *pebble.Batch) parcel {
	frame := compressor().EncodeAll(batch.Repr(), nil)
	return append(binary.AppendUvarint(p, uint64(len(frame))), frame...)
}

func (p parcel) sealed() []byte { return append(p, 0) }

// frames checks that a parcel is whole, and returns its batches still compressed.
func (p parcel) frames() (frames [][]byte, err error) {
	rest, isParcel := bytes.CutPrefix(p, []byte(parcelMagic))
	number, rest, _ := bytes.Cut(rest, []byte("\n"))
	switch found, err := strconv.Atoi(string(number[:min(len(number), 9)])); {
	case !isParcel || err != nil || found < 1:
		return nil, ErrNoBackup
	case found > format:
		return nil, newer(found)
	}
	for !bytes.Equal(rest, []byte{0}) {
		length, width := binary.Uvarint(rest)
		if width <= 0 || length == 0 || length > uint64(len(rest)-width) {
			return nil, damaged("it does not end where it should, and may have been cut short")
		}
		frames, rest = append(frames, rest[width:][:length]), rest[width:][length:]
	}
	return frames, nil
}

// unpack adds a frame's changes to a batch, and tells touched of each key's prefix.
func unpack(frame []byte, into *pebble.Batch, touched func(prefix byte)) error {
	repr, err := decompressor().DecodeAll(frame, nil)
	if err != nil {
		return damaged("%v", err)
	}
	for changes := batchrepr.Read(repr); ; {
		kind, key, value, ok, err := changes.Next()
		switch {
		case err != nil:
			return damaged("%v", err)
		case !ok:
			return nil
		case len(key) == 0:
			err = damaged("%v", errUnknownKey)
		case kind == pebble.InternalKeyKindSet:
			err = into.Set(key, value, nil)
		case kind == pebble.InternalKeyKindDelete:
			err = into.Delete(key, nil)
		case kind == pebble.InternalKeyKindRangeDelete:
			err = into.DeleteRange(key, value, nil)
		default:
			err = damaged("unknown kind of change")
		}
		if err != nil {
			return err
		}
		touched(key[0])
	}
}

// fillFrom writes a parcel a batch at a time, so the database must be thrown away after an error.
func fillFrom(db *pebble.DB, from parcel, opts *pebble.WriteOptions) error {
	frames, err := from.frames()
	for i := 0; i < len(frames) && err == nil; i++ {
		err = commitFrames(db, frames[i:i+1], opts, func(byte) {})
	}
	return err
}

func commitFrames(db *pebble.DB, frames [][]byte, opts *pebble.WriteOptions, touched func(prefix byte)) error {
	batch := db.NewBatch()
	defer batch.Close()
	for _, frame := range frames {
		if err := unpack(frame, batch, touched); err != nil {
			return err
		}
	}
	return batch.Commit(opts)
}

// dump notes a database's present content. Its result, which must be called before the database closes, makes a parcel of that.
func dump(db *pebble.DB) func() ([]byte, error) {
	it, err := db.NewIter(nil)
	return func() ([]byte, error) {
		if err != nil {
			return nil, err
		}
		out, batch := newParcel(), new(pebble.Batch)
		for it.First(); it.Valid(); it.Next() {
			value, err := it.ValueAndErr()
			if err := errors.Join(err, batch.Set(it.Key(), value, nil)); err != nil {
				return nil, errors.Join(err, it.Close())
			}
			if batch.Len() >= dumpBatchBytes {
				out = out.with(batch)
				batch.Reset()
			}
		}
		return out.with(batch).sealed(), it.Close()
	}
}

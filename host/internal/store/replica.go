package store

import (
	"errors"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// A replica is a journal.Replica: the keys of a store on disk, compressed in memory.
type replica struct {
	db  *pebble.DB
	log *slog.Logger
	// changed has the prefixes that were written since it was cleared.
	changed [256]bool
	// decoded, if set, is all that db holds.
	decoded *contents
}

func newReplica(log *slog.Logger) (*replica, error) {
	db, err := openInMemory(log)
	return &replica{db: db, log: log}, err
}

func openInMemory(log *slog.Logger) (*pebble.DB, error) {
	return pebble.Open("", &pebble.Options{
		FS: vfs.NewMem(), DisableWAL: true, Logger: pebbleLogger{log}, FormatMajorVersion: pebble.FormatTableFormatV6,
		MemTableSize: 8 << 20, MemTableStopWritesThreshold: 4, L0StopWritesThreshold: 1 << 20,
	})
}

func (r *replica) Apply(entry []byte) error {
	frames, err := parcel(entry).frames()
	if err != nil {
		return err
	}
	r.decoded = nil
	return commitFrames(r.db, frames, pebble.NoSync, func(prefix byte) { r.changed[prefix] = true })
}

func (r *replica) Reset(snapshot []byte) error {
	fresh, err := openInMemory(r.log)
	if err != nil {
		return err
	}
	if err := fillFrom(fresh, snapshot, pebble.NoSync); err != nil {
		return errors.Join(err, fresh.Close())
	}
	r.db, fresh, r.decoded = fresh, r.db, nil
	for prefix := range r.changed {
		r.changed[prefix] = true
	}
	return fresh.Close()
}

func (r *replica) Snapshot() func() ([]byte, error) { return dump(r.db) }

func (r *replica) decode(keepEvents int) (err error) {
	if r.decoded == nil {
		r.decoded, err = read(r.db, keepEvents)
	}
	return err
}

func (r *replica) empty() (bool, error) {
	it, err := r.db.NewIter(nil)
	if err != nil {
		return false, err
	}
	return !it.First(), it.Close()
}

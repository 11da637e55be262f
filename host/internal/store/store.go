// Package store keeps Berth's records durably.
package store

import (
	"cmp"
	"errors"
	"log/slog"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/berth-scheduler/berth/host/internal/record"
)

// Store holds the state, the latest events, and blobs by digest. Its methods
// may be called from any goroutine. After a failed write every call fails:
// close the store and open it again.
type Store interface {
	// Load returns everything, with the kept events. Tasks are grouped by job ID,
	// in index order. Meta is nil for a new store.
	Load() (*record.Batch, error)
	// Append stores a batch atomically and syncs it. Its events have their Seq.
	// After an error the batch may or may not be stored.
	Append(*record.Batch) error

	PutBlob(sha256hex string, data []byte) error
	// Blob fails with api.ErrNotFound for an unknown digest.
	Blob(sha256hex string) ([]byte, error)
	// KeepBlobs deletes every other blob.
	KeepBlobs(keep map[string]bool) error

	// Backup returns everything as of one moment, for Restore. Writes go on meanwhile.
	Backup() ([]byte, error)

	// Err says why the store has failed, if it has. Done is closed then.
	Err() error
	Done() <-chan struct{}
	Close() error
}

// Options configure a store.
type Options struct {
	// KeepEvents is how many events are kept. The newest always is.
	KeepEvents int
	// FS is the real file system if nil.
	FS     vfs.FS
	Logger *slog.Logger
}

// The reasons for which Open refuses a folder, which it leaves untouched.
var (
	ErrInUse   = errors.New("in use by another Berth server")
	ErrNewer   = errors.New("written by a newer Berth")
	ErrDamaged = errors.New("damaged")
)

// ErrNotEmpty refuses a restore.
var ErrNotEmpty = errors.New("it already holds a Berth's state, which a restore never overwrites")

func (o Options) logger() *slog.Logger { return cmp.Or(o.Logger, slog.New(slog.DiscardHandler)) }

var errClosed = errors.New("the store is closed")

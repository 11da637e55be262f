package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// disk is a Store in a folder.
type disk struct {
	records
	dir    string
	fs     vfs.FS
	fuse   *fuse
	log    *slog.Logger
	closed chan struct{}
	lock   *pebble.Lock // nil once closed
}

func (d *disk) Err() error {
	if cause := d.fuse.err(); cause != nil {
		return fmt.Errorf("store %s failed: %w", d.dir, cause)
	}
	return nil
}

func (d *disk) Done() <-chan struct{} { return d.fuse.blown }

func (d *disk) commit(batch *pebble.Batch) error { return batch.Commit(pebble.Sync) }

func (d *disk) fail(cause error) { d.fuse.blow(cause) }

// stopOnFailure ends Pebble's background work, which cannot succeed behind a
// blown fuse. The folder stays locked until Close.
func (d *disk) stopOnFailure() {
	select {
	case <-d.closed:
	case <-d.fuse.blown:
		d.log.Error("the store failed", "folder", d.dir, "error", d.fuse.err())
		d.mu.Lock()
		defer d.mu.Unlock()
		_ = d.closeDB() // the fuse has the error that matters
	}
}

func (d *disk) closeDB() error {
	if db := d.detach(); db != nil {
		return db.Close()
	}
	return nil
}

// Close does not report a failure again that came before it.
func (d *disk) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	lock := d.lock
	if lock == nil {
		return nil
	}
	d.lock = nil
	close(d.closed)
	if d.fuse.err() != nil {
		_ = d.closeDB()
		return lock.Close()
	}
	err := cmp.Or(d.closeDB(), writeLabel(d.fuse, d.dir, d.batches), d.fuse.err())
	return errors.Join(err, lock.Close())
}

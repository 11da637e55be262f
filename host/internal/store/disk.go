package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/berth-scheduler/berth/host/internal/record"
)

// disk is a Store on Pebble.
type disk struct {
	dir    string
	keep   int
	fs     vfs.FS
	fuse   *fuse
	log    *slog.Logger
	closed chan struct{}

	mu   sync.Mutex
	lock *pebble.Lock // nil once closed
	db   *pebble.DB   // nil once closed or failed
	*contents
}

// use runs f on a database that is open and sound both before and after.
func (d *disk) use(f func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	err := errClosed
	if d.db != nil && d.fuse.err() == nil {
		err = f()
	}
	if cause := d.fuse.err(); cause != nil {
		return fmt.Errorf("store %s failed: %w", d.dir, cause)
	}
	return err
}

func (d *disk) Load() (state *record.Batch, err error) {
	err = d.use(func() error {
		if state, d.state = d.state, nil; state != nil {
			return nil
		}
		found, err := read(d.db, d.keep)
		if err == nil {
			state = found.state
		}
		return err
	})
	return state, err
}

func (d *disk) Append(b *record.Batch) error {
	return d.use(func() error {
		d.state = nil
		w := writer{batch: d.db.NewBatch(), contents: d.contents}
		defer w.batch.Close()
		w.write(b, d.keep)
		if w.err == nil {
			w.err = w.batch.Commit(pebble.Sync)
		}
		if w.err != nil {
			// The contents now count a batch that is not there.
			d.fuse.blow(w.err)
		}
		return w.err
	})
}

func (d *disk) PutBlob(digest string, data []byte) error {
	return d.use(func() error {
		if d.blobs[digest] {
			return nil
		}
		err := d.db.Set(namedKey(blobPrefix, digest), data, pebble.Sync)
		d.blobs[digest] = err == nil
		return err
	})
}

func (d *disk) Blob(digest string) (data []byte, err error) {
	err = d.use(func() error {
		if !d.blobs[digest] {
			return noBlob(digest)
		}
		value, release, err := d.db.Get(namedKey(blobPrefix, digest))
		if err != nil {
			return err
		}
		data = slices.Clone(value)
		return release.Close()
	})
	return data, err
}

func (d *disk) KeepBlobs(keep map[string]bool) error {
	return d.use(func() error {
		for digest := range d.blobs {
			if keep[digest] {
				continue
			}
			delete(d.blobs, digest)
			if err := d.db.Delete(namedKey(blobPrefix, digest), pebble.Sync); err != nil {
				return err
			}
		}
		return nil
	})
}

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
	db := d.db
	if db == nil {
		return nil
	}
	d.db = nil
	return db.Close()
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

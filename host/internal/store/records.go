package store

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"

	"github.com/berth-scheduler/berth/host/internal/record"
)

// records is the part of a Store that is the same wherever its batches go.
type records struct {
	medium medium
	keep   int

	mu sync.Mutex
	db *pebble.DB // nil once closed or failed
	*contents
	backups sync.WaitGroup
}

// A medium makes batches durable.
type medium interface {
	// commit leaves the batch in the database too.
	commit(*pebble.Batch) error
	fail(cause error)
	Err() error
}

// use runs f on a database that is open and sound both before and after.
func (r *records) use(f func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	err := errClosed
	if r.db != nil && r.medium.Err() == nil {
		err = f()
	}
	return cmp.Or(r.medium.Err(), err)
}

// change commits what fill writes, if anything.
func (r *records) change(fill func(*writer)) error {
	return r.use(func() error {
		w := writer{batch: r.db.NewBatch(), contents: r.contents}
		defer w.batch.Close()
		if fill(&w); w.err == nil && !w.batch.Empty() {
			w.err = r.medium.commit(w.batch)
		}
		if w.err != nil {
			// The contents now count a batch that is not there.
			r.medium.fail(w.err)
		}
		return w.err
	})
}

// detach takes the database out of use, and returns it once nothing reads it. The caller holds the lock.
func (r *records) detach() (db *pebble.DB) {
	db, r.db = r.db, nil
	r.backups.Wait()
	return db
}

func (r *records) Load() (state *record.Batch, err error) {
	err = r.use(func() error {
		if state, r.state = r.state, nil; state != nil {
			return nil
		}
		found, err := read(r.db, r.keep)
		if err == nil {
			state = found.state
		}
		return err
	})
	return state, err
}

func (r *records) Append(b *record.Batch) error {
	return r.change(func(w *writer) {
		r.state = nil
		w.write(b, r.keep)
	})
}

func (r *records) PutBlob(digest string, data []byte) error {
	return r.change(func(w *writer) {
		if !r.blobs[digest] {
			r.blobs[digest] = true
			w.set(namedKey(blobPrefix, digest), data)
		}
	})
}

func (r *records) Blob(digest string) (data []byte, err error) {
	err = r.use(func() (err error) {
		data, err = blobIn(r.db, digest)
		return err
	})
	return data, err
}

func blobIn(db *pebble.DB, digest string) ([]byte, error) {
	value, release, err := db.Get(namedKey(blobPrefix, digest))
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, noBlob(digest)
	} else if err != nil {
		return nil, err
	}
	return slices.Clone(value), release.Close()
}

func (r *records) KeepBlobs(keep map[string]bool) error {
	return r.change(func(w *writer) {
		for digest := range r.blobs {
			if !keep[digest] {
				delete(r.blobs, digest)
				w.delete(namedKey(blobPrefix, digest))
			}
		}
	})
}

func (r *records) Backup() ([]byte, error) {
	var encode func() ([]byte, error)
	err := r.use(func() error {
		r.backups.Add(1)
		encode = dump(r.db)
		return nil
	})
	if encode == nil {
		return nil, err
	}
	defer r.backups.Done()
	return encode()
}

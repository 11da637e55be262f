package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Open opens or creates the store in a folder of its own.
// It writes nothing until it has read all of an existing store.
func Open(dir string, opts Options) (Store, error) {
	return openDisk(dir, opts, nil)
}

func newDisk(dir string, opts Options) *disk {
	d := &disk{dir: dir, fs: cmp.Or(opts.FS, vfs.Default), log: opts.logger(), closed: make(chan struct{})}
	d.medium, d.keep = d, max(opts.KeepEvents, 1)
	return d
}

// openDisk fills a new store from a backup, if there is one.
func openDisk(dir string, opts Options, backup []byte) (Store, error) {
	d := newDisk(dir, opts)
	err := d.fs.MkdirAll(dir, 0o700)
	if err == nil {
		err = d.lockFolder()
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", dir, err)
	}
	if err := d.open(backup); err != nil {
		return nil, errors.Join(fmt.Errorf("store %s: %w", d.dir, err), d.lock.Close())
	}
	go d.stopOnFailure()
	return d, nil
}

// Export returns a backup of a store that is not open, and changes nothing in its folder.
func Export(dir string, opts Options) (backup []byte, err error) {
	d := newDisk(dir, opts)
	defer func() {
		if err != nil {
			err = fmt.Errorf("store %s: %w", dir, err)
		}
	}()
	found, err := readLabel(d.fs, dir)
	if errors.Is(err, fs.ErrNotExist) || err == nil && found == nil {
		return nil, errNoStore
	} else if err != nil {
		return nil, err
	}
	if err := d.lockFolder(); err != nil {
		return nil, err
	}
	err = d.verify(found, func(db *pebble.DB) (err error) {
		backup, err = dump(db)()
		return err
	})
	return backup, errors.Join(err, d.lock.Close())
}

var errNoStore = errors.New("no Berth has stored anything there")

func (d *disk) lockFolder() (err error) {
	// Within one process Pebble tells locks apart by their path.
	if d.fs == vfs.Default {
		if d.dir, err = filepath.Abs(d.dir); err != nil {
			return err
		}
		if d.dir, err = filepath.EvalSymlinks(d.dir); err != nil {
			return err
		}
	}
	d.lock, err = pebble.LockDirectory(d.dir, d.fs)
	// A lock file that cannot be made is a PathError. A lock that is held has no type of its own.
	var unopened *fs.PathError
	if err == nil || errors.As(err, &unopened) || errors.Is(err, syscall.ENOLCK) {
		return err
	}
	return ErrInUse
}

func (d *disk) open(backup []byte) error {
	found, err := readLabel(d.fs, d.dir)
	if err != nil {
		return err
	}
	switch {
	case found == nil:
		d.contents = newContents()
		err = d.create()
	case backup != nil:
		err = ErrNotEmpty
	default:
		err = d.verify(found, func(*pebble.DB) error { return nil })
	}
	if err != nil {
		return err
	}
	d.fuse = newFuse(d.fs)
	if d.db, err = pebble.Open(d.dir, d.pebbleOptions(d.fuse)); err != nil {
		return cmp.Or(d.fuse.err(), err)
	}
	// Until the label is written, the folder counts as empty.
	if backup != nil {
		if err = fillFrom(d.db, backup, pebble.Sync); err == nil {
			d.contents, err = read(d.db, d.keep)
		}
	}
	if err == nil {
		err = writeLabel(d.fuse, d.dir, d.batches)
	}
	if err := cmp.Or(d.fuse.err(), err); err != nil {
		return errors.Join(err, d.db.Close())
	}
	return nil
}

// create clears what an unfinished creation left, and makes the names of the folder and its parent durable.
func (d *disk) create() error {
	names, err := d.fs.List(d.dir)
	if err != nil {
		return err
	}
	for _, name := range names {
		if name != lockFile && name != draftFile {
			err = errors.Join(err, d.fs.Remove(d.fs.PathJoin(d.dir, name)))
		}
	}
	data := d.fs.PathDir(d.dir)
	return errors.Join(err, writeDraft(d.fs, d.dir, 0), syncDir(d.fs, data), syncDir(d.fs, d.fs.PathDir(data)))
}

// verify reads the whole store without writing, and keeps it for Load. If it is sound, also may read it too.
func (d *disk) verify(found *label, also func(*pebble.DB) error) error {
	opts := d.pebbleOptions(newFuse(d.fs))
	opts.ReadOnly = true
	db, err := pebble.Open(d.dir, opts)
	if err == nil {
		if d.contents, err = read(db, d.keep); err == nil {
			err = checkLog(d.fs, d.dir)
		}
		if err == nil {
			err = also(db)
		}
		err = errors.Join(err, db.Close())
	}
	if corruption := pebble.ExtractDataCorruptionInfo(err); corruption != nil {
		err = corruption.Details
	}
	switch errno, ok := errors.AsType[syscall.Errno](err); {
	case ok && errno != syscall.ENOENT && errno != syscall.EIO:
		// Such as no permission, or too many open files: the store itself may be sound.
		return err
	case err != nil:
		return damaged("%v", err)
	case d.batches < found.Batches:
		return damaged("it holds %d of the %d batches that were written", d.batches, found.Batches)
	}
	return nil
}

func (d *disk) pebbleOptions(fuse *fuse) *pebble.Options {
	return &pebble.Options{
		FS:     fuse,
		Lock:   d.lock,
		Logger: pebbleLogger{d.log},
		// The first that checksums every part of a table. checkLog reads the logs of this version.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		MemTableSize:       32 << 20,
		// Only a start reads the store, so compaction can be lazy and need never hold up a write.
		L0CompactionThreshold:       8,
		L0StopWritesThreshold:       1 << 20,
		MemTableStopWritesThreshold: 4,
		EventListener: &pebble.EventListener{
			BackgroundError: fuse.blow,
			DataCorruption:  func(info pebble.DataCorruptionInfo) { fuse.blow(info.Details) },
		},
	}
}

type pebbleLogger struct{ log *slog.Logger }

func (l pebbleLogger) Infof(format string, args ...any) {
	l.log.Debug("store: " + fmt.Sprintf(format, args...))
}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Error("store: " + fmt.Sprintf(format, args...))
}

// Fatalf is left with broken invariants, since the fuse hides disk errors.
func (pebbleLogger) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

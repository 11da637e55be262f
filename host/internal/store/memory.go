package store

import (
	"maps"
	"slices"
	"sync"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// Memory returns a store that keeps only blobs, for a Berth that need not outlive its process.
func Memory() Store { return &memory{blobs: map[string][]byte{}} }

type memory struct {
	mu    sync.Mutex
	blobs map[string][]byte
}

func (*memory) Load() (*record.Batch, error) { return &record.Batch{}, nil }
func (*memory) Append(*record.Batch) error   { return nil }
func (*memory) Close() error                 { return nil }

func (*memory) Err() error            { return nil }
func (*memory) Done() <-chan struct{} { return nil }

func (*memory) Backup() ([]byte, error) {
	return nil, api.ErrConflict.Errorf("this Berth has no data folder, so there is no store to back up")
}

func (m *memory) PutBlob(digest string, data []byte) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.blobs[digest] = slices.Clone(data)
	return nil
}

func (m *memory) Blob(digest string) ([]byte, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	data, ok := m.blobs[digest]
	if !ok {
		return nil, noBlob(digest)
	}
	return slices.Clone(data), nil
}

func (m *memory) KeepBlobs(keep map[string]bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.blobs, func(digest string, _ []byte) bool { return !keep[digest] })
	return nil
}

func noBlob(digest string) error {
	return api.ErrNotFound.Errorf("no module with sha256 %s is stored", digest)
}

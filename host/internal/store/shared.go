package store

import (
	"cmp"
	"context"
	"fmt"

	"github.com/cockroachdb/pebble/v2"

	"github.com/berth-scheduler/berth/host/internal/journal"
	"github.com/berth-scheduler/berth/host/internal/record"
)

// The tables that a standby reads.
const tokenPrefix, slotPrefix = 'k', 'l'

// Member is one server's part in a store that several share. It is for one
// goroutine, which leaves it alone while a Store from Lead is open.
type Member struct {
	name     string
	keep     int
	replica  *replica
	follower journal.Follower
}

// Join returns a member that has read nothing yet.
func Join(shared journal.Journal, opts Options) (*Member, error) {
	replica, err := newReplica(opts.logger())
	if err != nil {
		return nil, err
	}
	return &Member{name: shared.String(), keep: max(opts.KeepEvents, 1), replica: replica, follower: shared.Follow(replica)}, nil
}

func (m *Member) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", m.name, err)
}

// CatchUp reads what the leader has stored, and says who that is. While the
// leader falters, it decodes the records, which would be most of a large failover.
func (m *Member) CatchUp(ctx context.Context) (journal.Leader, error) {
	leader, err := m.follower.CatchUp(ctx)
	if leader.Faltering {
		_ = m.replica.decode(m.keep) // Lead meets the same error.
	} else if leader.Elected {
		m.replica.decoded = nil
	}
	return leader, m.named(err)
}

// Lead returns no store if another is the leader. Closing the store resigns.
func (m *Member) Lead(ctx context.Context, address string) (Store, error) {
	term, err := m.follower.Lead(ctx, address)
	if term == nil {
		return nil, m.named(err)
	}
	if err := m.replica.decode(m.keep); err != nil {
		term.Resign(err)
		return nil, m.named(damaged("%v", err))
	}
	s := &shared{member: m, term: term}
	s.medium, s.keep, s.db = s, m.keep, m.replica.db
	s.contents, m.replica.decoded = m.replica.decoded, nil
	return s, nil
}

// Preview returns all tokens and slots, or nil if none has changed since the last call.
func (m *Member) Preview() (*record.Batch, error) {
	changed := &m.replica.changed
	if !changed[tokenPrefix] && !changed[slotPrefix] {
		return nil, nil
	}
	r := reader{newContents(), newDecoder()}
	for _, prefix := range []byte{tokenPrefix, slotPrefix} {
		if err := r.scan(m.replica.db, &pebble.IterOptions{LowerBound: []byte{prefix}, UpperBound: []byte{prefix + 1}}); err != nil {
			return nil, m.named(damaged("%v", err))
		}
	}
	clear(changed[:])
	return r.state, nil
}

// Blob is as in Store.
func (m *Member) Blob(digest string) ([]byte, error) { return blobIn(m.replica.db, digest) }

// Close frees the member's copy.
func (m *Member) Close() error { return m.replica.db.Close() }

// ExportShared is Export for a shared store, whose servers may be running.
func ExportShared(ctx context.Context, from journal.Journal, opts Options) ([]byte, error) {
	m, err := Join(from, opts)
	if err != nil {
		return nil, err
	}
	defer m.Close()
	if _, err := m.CatchUp(ctx); err != nil {
		return nil, err
	}
	if empty, err := m.replica.empty(); empty || err != nil {
		return nil, m.named(cmp.Or(err, errNoStore))
	}
	return m.replica.Snapshot()()
}

// shared is the Store of one term.
type shared struct {
	records
	member *Member
	term   journal.Term
}

func (s *shared) commit(batch *pebble.Batch) error {
	return s.term.Append(newParcel().with(batch).sealed())
}

func (s *shared) fail(cause error) { s.term.Resign(cause) }

func (s *shared) Err() error { return s.member.named(s.term.Err()) }

func (s *shared) Done() <-chan struct{} { return s.term.Done() }

func (s *shared) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.detach() != nil {
		s.term.Resign(errClosed)
	}
	return nil
}

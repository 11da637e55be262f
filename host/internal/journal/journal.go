// Package journal is the contract between the store and a log that several
// servers share. It keeps the log's own library out of programs that do not use it.
package journal

import "context"

// Journal is an ordered log of opaque entries, to which only its leader appends.
type Journal interface {
	// Follow starts to feed an empty replica.
	Follow(Replica) Follower
	// String names the journal in messages, without credentials.
	String() string
}

// Replica is one server's copy of what the entries add up to.
type Replica interface {
	// Apply takes the next entry. After an error the replica is as it was.
	Apply(entry []byte) error
	// Reset replaces everything by a snapshot. After an error the replica is as it was.
	Reset(snapshot []byte) error
	// Snapshot notes the present content at once. Its result, which must be called, encodes that.
	Snapshot() (encode func() ([]byte, error))
}

// Follower is used by one goroutine at a time, and not during its own term.
type Follower interface {
	// CatchUp brings the replica up to date, and says who leads.
	CatchUp(context.Context) (Leader, error)
	// Lead tries once to be elected. It returns no term if another leads, and else a replica that lacks nothing.
	Lead(ctx context.Context, address string) (Term, error)
}

// Leader is who may append.
type Leader struct {
	Elected bool
	// Address is empty for a leader that serves nobody, such as a restore.
	Address string
	// Faltering is set while it has been silent for so long that its term will probably end.
	Faltering bool
}

// Term is one spell as the leader. Once another has begun, it can store nothing.
type Term interface {
	// Append stores an entry of any size, whole or not at all, and then applies it to
	// the replica. An error ends the term, and the entry may or may not be stored.
	// Calls must not overlap.
	Append(entry []byte) error
	// Err is nil only while no other can be the leader.
	Err() error
	// Done is closed once the term has ended.
	Done() <-chan struct{}
	// Resign ends the term, and lets the next begin at once. The cause may be nil.
	Resign(cause error)
}

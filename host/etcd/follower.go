package etcd

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/berth-scheduler/berth/host/internal/journal"
)

const (
	entriesPerRead = 128
	// entryOverhead is about what a key costs etcd beyond its value.
	entryOverhead = 256
)

var errRewound = errors.New("etcd no longer holds what this server has read from it; if it was emptied or restored on purpose, restart the server")

// A follower asks, where it might watch: a watch on a member that hangs is silent, and one that falls behind is compacted away.
type follower struct {
	*Store
	replica journal.Replica
	// at is the last entry that the replica has.
	at position
	// snapshot is the newest in etcd, snapshotBytes its size if known, and logBytes what has been logged since.
	snapshot                position
	snapshotBytes, logBytes int
}

// A survey is etcd at one revision, as seen from the follower's position.
type survey struct {
	leader   journal.Leader
	lease    clientv3.LeaseID
	snapshot position
	// anchored is set if what etcd holds leads through that position.
	anchored bool
	next     *clientv3.GetResponse
}

// CatchUp implements journal.Follower.
func (f *follower) CatchUp(ctx context.Context) (journal.Leader, error) {
	for missed := false; ; {
		now, err := f.survey(ctx)
		if err != nil {
			return journal.Leader{}, err
		}
		// Keys go only when a snapshot comes, so what is missed twice under one snapshot is lost.
		retry := !missed || now.snapshot != f.snapshot
		if now.snapshot != f.snapshot {
			f.snapshot, f.logBytes = now.snapshot, 0
		}
		done, err := f.advance(ctx, now, missed)
		if done && now.leader.Elected && len(now.next.Kvs) == 0 {
			now.leader.Faltering = f.overdue(ctx, now.lease)
		}
		if missed = errors.Is(err, errMissing); done || err != nil && (!missed || !retry) {
			return now.leader, err
		}
	}
}

func (f *follower) survey(ctx context.Context) (now survey, err error) {
	log := f.keys.log
	found, err := f.read(ctx,
		clientv3.OpGet(f.keys.leader),
		clientv3.OpGet(f.keys.snapshots.heads(), clientv3.WithPrefix(), clientv3.WithKeysOnly()),
		clientv3.OpGet(log.head(f.at), clientv3.WithCountOnly()),
		clientv3.OpGet(log.head(position{index: f.at.index + 1}), clientv3.WithRange(clientv3.GetPrefixRangeEnd(log.heads())), clientv3.WithLimit(entriesPerRead)),
	)
	if err != nil {
		return now, err
	}
	leader, snapshots, own := found[0].Kvs, found[1].Kvs, found[2]
	if now.leader.Elected = len(leader) > 0; now.leader.Elected {
		now.leader.Address, now.lease = string(leader[0].Value), clientv3.LeaseID(leader[0].Lease)
	}
	if n := len(snapshots); n > 0 {
		now.snapshot, err = f.keys.snapshots.position(snapshots[n-1])
	}
	now.anchored, now.next = own.Count > 0 || f.at == now.snapshot, found[3]
	return now, err
}

func (f *follower) advance(ctx context.Context, now survey, missed bool) (done bool, err error) {
	switch {
	case (missed || !now.anchored) && now.snapshot.index > f.at.index:
		return false, f.loadSnapshot(ctx)
	case !now.anchored:
		return false, errRewound
	}
	for _, head := range now.next.Kvs {
		if err := f.applyEntry(ctx, head); err != nil {
			return false, err
		}
	}
	return !now.next.More, nil
}

func (f *follower) loadSnapshot(ctx context.Context) error {
	key := f.keys.snapshots.head(f.snapshot)
	head, err := f.value(ctx, key)
	if err != nil {
		return err
	}
	snapshot, err := f.fetch(ctx, f.keys.snapshots, f.snapshot, head)
	if err != nil {
		return err
	}
	if err := f.replica.Reset(snapshot); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	f.at, f.snapshotBytes = f.snapshot, len(snapshot)
	return nil
}

func (f *follower) applyEntry(ctx context.Context, head *mvccpb.KeyValue) error {
	at, err := f.keys.log.position(head)
	if err != nil {
		return err
	}
	if at.index != f.at.index+1 {
		return fmt.Errorf("%w: entry %d under %s", errMissing, f.at.index+1, f.keys.log.heads())
	}
	entry, err := f.fetch(ctx, f.keys.log, at, head.Value)
	if err != nil {
		return err
	}
	return f.apply(at, entry)
}

func (f *follower) apply(at position, entry []byte) error {
	if err := f.replica.Apply(entry); err != nil {
		return fmt.Errorf("%s: %w", f.keys.log.head(at), err)
	}
	if f.at = at; at.index > f.snapshot.index {
		f.logBytes += len(entry) + entryOverhead
	}
	return nil
}

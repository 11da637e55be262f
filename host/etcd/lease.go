package etcd

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

const (
	renewalsPerLease = 6
	// revokePatience is short: a lease that is not revoked ends by itself.
	revokePatience = 2 * time.Second
	hintPatience   = 250 * time.Millisecond
)

var (
	errLapsed   = errors.New("the leader's lease was not renewed in time")
	errDeposed  = errors.New("this server is no longer the leader")
	errResigned = errors.New("the leader has resigned")
)

// A lease counts its time from when each renewal was sent, so it ends here no
// later than in etcd. The client's own KeepAlive counts from the answer.
type lease struct {
	store *Store
	id    clientv3.LeaseID
	ttl   time.Duration

	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	// idle holds a stream for the next renewal, since each new one logs in again.
	idle chan *renewer

	mu    sync.Mutex
	until time.Time
}

// A renewer is a stream, which opens at its first use.
type renewer struct {
	life   context.Context
	close  context.CancelFunc
	stream etcdserverpb.Lease_LeaseKeepAliveClient
}

func (s *Store) grant(ctx context.Context) (*lease, error) {
	var asked time.Time
	granted, err := call(ctx, s, func(ctx context.Context) (*clientv3.LeaseGrantResponse, error) {
		asked = time.Now()
		return s.client.Grant(ctx, int64(s.opts.Lease/time.Second))
	})
	if err != nil {
		return nil, err
	}
	l := &lease{store: s, id: granted.ID, ttl: time.Duration(granted.TTL) * time.Second, idle: make(chan *renewer, 1)}
	l.life, l.end = context.WithCancelCause(context.Background())
	l.extend(asked)
	l.workers.Go(l.keep)
	return l, nil
}

// overdue reports whether another's lease has missed two renewals. It is a hint, not worth a retry.
func (s *Store) overdue(ctx context.Context, id clientv3.LeaseID) bool {
	ctx, cancel := context.WithTimeout(ctx, hintPatience)
	defer cancel()
	left, err := s.client.TimeToLive(ctx, id)
	return err == nil && left.TTL < left.GrantedTTL*(renewalsPerLease-2)/renewalsPerLease
}

// keep does not wait for one renewal before the next, which may find a healthier member.
func (l *lease) keep() {
	for due := time.Tick(l.ttl / renewalsPerLease); l.Err() == nil; {
		select {
		case <-l.life.Done():
		case <-due:
			l.workers.Go(l.renew)
		}
	}
}

func (l *lease) renew() {
	r := l.renewer()
	defer time.AfterFunc(l.ttl, r.close).Stop()
	asked := time.Now()
	switch answer, err := r.ask(l); {
	case err != nil:
		r.close()
		return
	case answer.TTL <= 0:
		l.end(errDeposed)
	default:
		l.extend(asked)
	}
	select {
	case l.idle <- r:
	default:
		r.close()
	}
}

func (l *lease) renewer() *renewer {
	select {
	case r := <-l.idle:
		return r
	default:
		ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(l.life))
		return &renewer{life: ctx, close: cancel}
	}
}

func (r *renewer) ask(l *lease) (_ *etcdserverpb.LeaseKeepAliveResponse, err error) {
	if r.stream == nil {
		if r.stream, err = etcdserverpb.NewLeaseClient(l.store.client.ActiveConnection()).LeaseKeepAlive(r.life); err != nil {
			return nil, err
		}
	}
	if err := r.stream.Send(&etcdserverpb.LeaseKeepAliveRequest{ID: int64(l.id)}); err != nil {
		return nil, err
	}
	return r.stream.Recv()
}

func (l *lease) extend(from time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if until := from.Add(l.ttl); until.After(l.until) {
		l.until = until
	}
}

// Err reads the clock itself, for a process that has just been thawed.
func (l *lease) Err() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().After(l.until) {
		l.end(errLapsed)
	}
	return context.Cause(l.life)
}

// Done is closed once the lease has ended.
func (l *lease) Done() <-chan struct{} { return l.life.Done() }

// Resign waits for the lease's workers, and revokes it.
func (l *lease) Resign(cause error) {
	l.end(cmp.Or(cause, errResigned))
	l.workers.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), revokePatience)
	defer cancel()
	_, _ = call(ctx, l.store, func(ctx context.Context) (*clientv3.LeaseRevokeResponse, error) {
		return l.store.client.Revoke(ctx, l.id)
	})
}

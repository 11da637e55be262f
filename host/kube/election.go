package kube

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// lease knows until when it is safe to act. The elector itself notices a loss only
// some time after it, and much later in a process that was frozen.
type lease struct {
	resourcelock.Interface
	margin time.Duration

	mu    sync.Mutex
	until time.Time
	// streak changes when it is renewed after it ran out: another may have led meanwhile.
	streak int
	// holder is the last that was seen. settled is set if no binding from before can still succeed.
	holder  string
	settled bool
}

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.holder = record.HolderIdentity
	}
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

// Update gives the Lease up only if all is settled, since that is what a vacant Lease tells the next leader.
func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	l.mu.Lock()
	keep := record.HolderIdentity == "" && !l.settled
	l.mu.Unlock()
	if keep {
		return nil
	}
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord, write func(context.Context, resourcelock.LeaderElectionRecord) error) error {
	asked := time.Now()
	if err := write(ctx, record); err != nil || record.HolderIdentity != l.Identity() {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().After(l.until) {
		l.streak, l.settled = l.streak+1, l.holder == ""
	}
	l.until, l.holder = asked.Add(l.margin), l.Identity()
	return nil
}

func (l *lease) state() (until time.Time, streak int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until, l.streak
}

// begin starts a term, which leaves things unsettled until it says otherwise.
func (l *lease) begin() (streak int, settled bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	settled, l.settled = l.settled, false
	return l.streak, settled
}

func (l *lease) settle(streak int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settled = l.settled || streak == l.streak
}

// campaign waits for the Lease, leads until that is lost or the context ends, and only then gives it up.
func (s *Scheduler) campaign(ctx context.Context, lead func(context.Context, *lease)) error {
	held := &lease{margin: s.LeaseDuration * 2 / 3, Interface: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: s.LeaseNamespace, Name: s.Name},
		Client:    s.client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: s.identity},
	}}
	elected := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: held, LeaseDuration: s.LeaseDuration, RenewDeadline: held.margin, RetryPeriod: held.margin / 5, ReleaseOnCancel: true,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(leading context.Context) { elected <- leading },
			OnStoppedLeading: func() {},
			OnNewLeader: func(leader string) {
				if leader != s.identity && leader != "" {
					s.Logger.Info("standing by", "leader", leader)
				}
			},
		},
	})
	if err != nil {
		return err
	}
	var electing sync.WaitGroup
	defer electing.Wait()
	standing, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	electing.Go(func() { elector.Run(standing) })
	select {
	case <-ctx.Done():
	case leading := <-elected:
		leading, stop := context.WithCancel(leading)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		lead(leading, held)
	}
	return nil
}

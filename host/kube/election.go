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
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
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
		l.streak++
	}
	l.until = asked.Add(l.margin)
	return nil
}

func (l *lease) state() (until time.Time, streak int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.until, l.streak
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

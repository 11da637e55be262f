package strategy

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/placement"
	"github.com/berth-scheduler/berth/sdk"
)

const (
	// shadowBudget is how many hosts are sampled in a second, which costs the
	// loop about 1% of its time, and how many may wait to be scored.
	shadowBudget = 250_000
	// sampleOverhead is the fixed cost of a sample, in hosts.
	sampleOverhead    = 25
	keptDisagreements = 20
)

// Shadow shows a candidate scorer the live one's decisions, and records where it would decide otherwise.
type Shadow struct {
	scorer  *Scorer
	budget  *rate.Limiter
	queue   chan *placement.Sample
	queued  atomic.Int64
	skipped atomic.Uint64
	stop    context.CancelFunc

	mu     sync.Mutex
	report api.Shadow
}

// NewShadow starts to compare. From now on only the shadow may ask the candidate.
func NewShadow(candidate *Strategy) *Shadow {
	life, stop := context.WithCancel(candidate.life)
	s := &Shadow{
		scorer: candidate.Scorer(), stop: stop,
		budget: rate.NewLimiter(shadowBudget, shadowBudget), queue: make(chan *placement.Sample, shadowBudget/sampleOverhead),
	}
	go s.run(life)
	return s
}

// Reads is what the candidate reads.
func (s *Shadow) Reads() sdk.Reads { return s.scorer.Reads() }

func sampleCost(hosts int) int { return min(hosts+sampleOverhead, shadowBudget) }

// Wants says whether a decision among this many hosts can be compared, and counts it as skipped if not.
func (s *Shadow) Wants(hosts int) bool {
	cost := sampleCost(hosts)
	if s.scorer.InService() && int(s.queued.Load())+cost <= shadowBudget && s.budget.AllowN(time.Now(), cost) {
		return true
	}
	s.skipped.Add(1)
	return false
}

// Compare queues a sample, and never blocks.
func (s *Shadow) Compare(sample *placement.Sample) {
	cost := int64(sampleCost(len(sample.Hosts)))
	select {
	case s.queue <- sample:
		s.queued.Add(cost)
	default:
		s.skipped.Add(1)
	}
}

func (s *Shadow) run(life context.Context) {
	var scores []sdk.Score
	for life.Err() == nil {
		select {
		case <-life.Done():
		case sample := <-s.queue:
			hosts := len(sample.Hosts)
			scores = slices.Grow(scores[:0], hosts)[:hosts]
			if hosts > 0 && s.scorer.Score(&sample.Request, scores) == nil {
				s.record(sample, scores)
			} else {
				s.skipped.Add(1)
			}
			s.queued.Add(-int64(sampleCost(hosts)))
		}
	}
}

func (s *Shadow) record(sample *placement.Sample, scores []sdk.Score) {
	best := sdk.Best(scores)
	live, shadow := sample.Live, sample.Hosts[best]
	if devices := sample.Request.Hosts.At(best).Devices(); live == shadow && sample.Device >= 0 {
		// Devices with the same room are as good as each other.
		if device := deviceFor(devices, sample.Request.Size[sdk.GPU], scores[best].Device); devices[device] != devices[sample.Device] {
			live, shadow = fmt.Sprintf("%s gpu %d", live, sample.Device), fmt.Sprintf("%s gpu %d", shadow, device)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.report.Compared++
	if live != shadow {
		s.report.Disagreed++
		recent := s.report.Recent[:min(len(s.report.Recent), keptDisagreements-1)]
		s.report.Recent = slices.Insert(recent, 0, api.Disagreement{Time: sample.Time, Subject: sample.Task, Live: live, Shadow: shadow})
	}
}

// deviceFor resolves sdk.AnyDevice to the fullest device with room.
func deviceFor(devices []int64, share int64, choice sdk.DeviceChoice) int {
	if choice != sdk.AnyDevice {
		return choice.Index()
	}
	fullest := 0
	for i, room := range devices {
		if room >= share && (devices[fullest] < share || room < devices[fullest]) {
			fullest = i
		}
	}
	return fullest
}

// Report returns the counts, the latest disagreements and the candidate's stats, but not its version.
func (s *Shadow) Report() api.Shadow {
	s.mu.Lock()
	defer s.mu.Unlock()
	report := s.report
	report.Recent = append([]api.Disagreement{}, report.Recent...)
	report.Skipped, report.StrategyStats = s.skipped.Load(), s.scorer.strategy.Stats()
	return report
}

// Close stops comparing, without waiting. It leaves the candidate open.
func (s *Shadow) Close() error {
	s.stop()
	return nil
}

package state

import (
	"sync"

	"github.com/berth-scheduler/berth/host/api"
)

// inboxSize bounds the events that wait while the store is stuck.
const inboxSize = 1024

// inbox takes events from any goroutine, the loop's included, and never blocks.
type inbox struct {
	mu     sync.Mutex
	events []api.Event
	wake   chan struct{}
}

func newInbox() *inbox { return &inbox{wake: make(chan struct{}, 1)} }

func (in *inbox) put(event api.Event) {
	in.mu.Lock()
	if len(in.events) < inboxSize {
		in.events = append(in.events, event)
	}
	in.mu.Unlock()
	select {
	case in.wake <- struct{}{}:
	default:
	}
}

func (in *inbox) take() (events []api.Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	events, in.events = in.events, nil
	return events
}

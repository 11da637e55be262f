package engine

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/roster"
)

// holderMark, followed by a host's name, keeps which agent holds that host.
const holderMark = "agent/"

func openRoster(timeout time.Duration, marks []record.Entry[record.Mark]) (*roster.Roster, error) {
	holders := map[string]roster.Holder{}
	for _, mark := range marks {
		host, found := strings.CutPrefix(mark.Key, holderMark)
		if !found {
			continue
		}
		var holder roster.Holder
		if err := json.Unmarshal([]byte(mark.Value.Value), &holder); err != nil {
			return nil, fmt.Errorf("the stored agent of host %s: %w", host, err)
		}
		holders[host] = holder
	}
	return roster.New(timeout, holders, time.Now()), nil
}

func (e *Engine) agentHealth() roster.Health {
	r, err := e.running()
	if err != nil {
		return roster.Health{}
	}
	return r.roster.Health()
}

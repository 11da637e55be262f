package cheapest

import (
	"testing"

	"github.com/berth-scheduler/berth/sdk/sdktest"
)

func TestTheCheaperHostWins(t *testing.T) {
	scorer, err := New(Config{Label: "price"})
	if err != nil {
		t.Fatal(err)
	}
	best := sdktest.Best(t, scorer, sdktest.Scoring{
		Size: sdktest.Size(1, 4, 0),
		Hosts: []sdktest.Host{
			{Capacity: sdktest.Size(8, 32, 0), Labels: map[string]string{"price": "12"}},
			{Capacity: sdktest.Size(8, 32, 0), Labels: map[string]string{"price": "3.5"}},
		},
	})
	if best != 1 {
		t.Errorf("host %d wins, want host 1", best)
	}
}

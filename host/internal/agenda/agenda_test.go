package agenda_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/agenda"
)

func TestAlarmsRingByTimeThenKindThenName(t *testing.T) {
	a := agenda.New()
	want := []agenda.Subject{{Kind: 2, Name: "z"}, {Kind: 0, Name: "y"}, {Kind: 1, Name: "a"}, {Kind: 1, Name: "b"}}
	for _, at := range []int{3, 1, 0, 2} {
		a.Set(want[at], 20)
	}
	a.SetBy(want[0], 10)
	a.SetBy(want[1], 40)
	a.Set(agenda.Subject{Kind: 3}, 21)
	a.Set(agenda.Subject{Kind: 4}, api.Forever)

	var rung []agenda.Subject
	for s, due := a.Pop(20); due; s, due = a.Pop(20) {
		rung = append(rung, s)
	}
	assert.Equal(t, want, rung)
	assert.Equal(t, api.Time(21), a.Next())
	assert.True(t, a.Has(0, 3))
	assert.False(t, a.Has(0, 1, 2, 4))
}

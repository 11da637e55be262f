package view

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/berth-scheduler/berth/host/internal/record"
)

func TestAWalkSeesEachRecordOnceAndLetsTheWriterIn(t *testing.T) {
	for _, count := range []int{0, 1, stride, stride + 1, 2 * stride} {
		v, seen := New(1), 0
		v.Apply(hosts(count))
		for host := range v.HostRecords() {
			require.Equal(t, seen, host.Status.Tasks)
			v.Apply(&record.Batch{Hosts: []record.Entry[record.Host]{{Key: host.Spec.Name}}})
			seen++
		}
		require.Equal(t, count, seen)
	}
}

package store

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/internal/record"
	"github.com/berth-scheduler/berth/host/internal/reservation/timeline"
)

const testDir = "/data/store"

func openOn(t require.TestingT, fs vfs.FS) Store {
	s, err := Open(testDir, Options{FS: fs, KeepEvents: 100})
	require.NoError(t, err)
	return s
}

func loadFrom(t require.TestingT, fs vfs.FS) *record.Batch {
	s := openOn(t, fs)
	state, err := s.Load()
	require.NoError(t, err)
	require.NoError(t, s.Close())
	return state
}

func roundTrip(t require.TestingT, batches ...*record.Batch) *record.Batch {
	fs := vfs.NewMem()
	s := openOn(t, fs)
	for _, b := range batches {
		require.NoError(t, s.Append(b))
	}
	require.NoError(t, s.Close())
	return loadFrom(t, fs)
}

func placed(jobID uint64, index int) record.TaskEntry {
	return record.TaskEntry{JobID: jobID, Index: index, Value: &record.Task{
		Task: api.Task{Job: fmt.Sprint("job-", jobID), Index: index, State: api.TaskPlaced, Host: fmt.Sprint("host-", index%6100), Devices: []int{}},
		Size: api.Resources{api.CPU: api.One, api.Memory: api.Gi},
		Choice: record.Choice{
			Decider:   &record.Decider{Name: "pack", Digest: "abc"},
			RunnersUp: [2]api.HostScore{{Host: "host-1", Score: 0.3}, {Host: "host-2", Score: 0.2}},
		},
	}}
}

func events(first, last uint64) (list []api.Event) {
	for seq := first; seq <= last; seq++ {
		list = append(list, api.Event{Seq: seq, Type: api.EventCreated, Kind: api.KindJob, Name: "job"})
	}
	return list
}

// fill sets every stored field, so that one that the store forgets fails the test.
func fill(v reflect.Value, next *int64) {
	*next++
	switch opaque := v.Addr().Interface().(type) {
	case *api.Moment:
		*opaque = api.In(api.Duration(*next))
		return
	case *timeline.Amount:
		*opaque = timeline.Of(*next)
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), next)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" && field.Name != "Status" {
				fill(value, next)
			}
		}
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[json.RawMessage]() {
			v.SetBytes([]byte(`{"a":1}`))
			return
		}
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fallthrough
	case reflect.Array:
		for i := range v.Len() {
			fill(v.Index(i), next)
		}
	case reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, next)
		fill(value, next)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case reflect.String:
		v.SetString(fmt.Sprint("text-", *next))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Float64:
		v.SetFloat(float64(*next) / 3)
	case reflect.Uint64, reflect.Uint8:
		v.SetUint(uint64(*next))
	default:
		v.SetInt(*next)
	}
}

func TestEveryFieldOfEveryRecordSurvives(t *testing.T) {
	var b record.Batch
	fill(reflect.ValueOf(&b).Elem(), new(int64))
	b.DroppedJobs = nil
	assert.Equal(t, &b, roundTrip(t, &b))
}

func TestNewStoreIsEmpty(t *testing.T) {
	assert.Equal(t, &record.Batch{}, roundTrip(t))
}

func TestStatusOnlyRecordsAreNotWritten(t *testing.T) {
	host := func(pool string, statusOnly bool) *record.Batch {
		return &record.Batch{Hosts: []record.Entry[record.Host]{{Key: "h", Value: &record.Host{Spec: &api.Host{Pool: pool}, StatusOnly: statusOnly}}}}
	}
	state := roundTrip(t, host("stored", false), host("derived", true))
	assert.Equal(t, "stored", state.Hosts[0].Value.Spec.Pool)
}

func TestLastEntryOfAKeyWins(t *testing.T) {
	state := roundTrip(t, &record.Batch{Tokens: []record.Entry[record.Token]{
		{Key: "a", Value: &record.Token{SHA256: "old"}}, {Key: "a", Value: &record.Token{SHA256: "new"}},
		{Key: "b", Value: &record.Token{}}, {Key: "b"},
	}})
	assert.Equal(t, []record.Entry[record.Token]{{Key: "a", Value: &record.Token{SHA256: "new"}}}, state.Tokens)
}

func TestTasksMatchAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		model := map[[2]int]record.TaskEntry{}
		var batches []*record.Batch
		for range rapid.IntRange(1, 6).Draw(t, "batches") {
			b := &record.Batch{DroppedJobs: rapid.SliceOfN(rapid.Uint64Range(254, 257), 0, 1).Draw(t, "dropped")}
			maps.DeleteFunc(model, func(_ [2]int, e record.TaskEntry) bool { return slices.Contains(b.DroppedJobs, e.JobID) })
			for range rapid.IntRange(0, 8).Draw(t, "tasks") {
				e := placed(rapid.Uint64Range(254, 257).Draw(t, "job"), rapid.IntRange(254, 257).Draw(t, "index"))
				e.Value.Size[api.GPU] = api.Quantity(rapid.IntRange(0, 2).Draw(t, "gpu"))
				e.Value.Choice.Decider.Fallback = rapid.Bool().Draw(t, "fallback")
				e.Value.ExitCode = rapid.Ptr(rapid.Int(), true).Draw(t, "exit")
				key := [2]int{int(e.JobID), e.Index}
				if model[key] = e; rapid.Bool().Draw(t, "delete") {
					e.Value = nil
					delete(model, key)
				}
				b.Tasks = append(b.Tasks, e)
			}
			batches = append(batches, b)
		}
		var want []record.TaskEntry
		for _, key := range slices.SortedFunc(maps.Keys(model), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) }) {
			want = append(want, model[key])
		}
		require.Equal(t, want, roundTrip(t, batches...).Tasks)
	})
}

func TestLoadedTasksShareSizesAndDeciders(t *testing.T) {
	tasks := roundTrip(t, &record.Batch{Tasks: []record.TaskEntry{placed(1, 0), placed(2, 0)}}).Tasks
	a, b := tasks[0].Value, tasks[1].Value
	assert.Same(t, a.Choice.Decider, b.Choice.Decider)
	assert.Equal(t, reflect.ValueOf(a.Size).Pointer(), reflect.ValueOf(b.Size).Pointer())
}

func TestDecidersKeepTheirNumbersAcrossRestarts(t *testing.T) {
	fs := vfs.NewMem()
	var want []record.TaskEntry
	for i, name := range []string{"pack", "spread", "pack", "mine"} {
		e := placed(1, i)
		e.Value.Choice.Decider.Name = name
		want = append(want, e)
		s := openOn(t, fs)
		require.NoError(t, s.Append(&record.Batch{Tasks: []record.TaskEntry{e}}))
		require.NoError(t, s.Close())
	}
	assert.Equal(t, want, loadFrom(t, fs).Tasks)
}

func TestTaskEncodingCanGainFields(t *testing.T) {
	var e encoder
	e.string("old")
	e.int(7)
	e.endStruct(0)
	older := e.buf

	e = encoder{}
	e.task(&api.Task{Job: "new", Reason: "last"})
	e.buf = e.buf[1:]
	e.string("a later field")
	e.endStruct(0)

	d := newDecoder()
	d.rest = slices.Concat(e.buf, older)
	var first, second api.Task
	d.task(&first)
	d.task(&second)
	require.NoError(t, d.err)
	assert.Equal(t, api.Task{Job: "new", Reason: "last", Devices: []int{}}, first)
	assert.Equal(t, api.Task{Job: "old", Index: 7, Devices: []int{}}, second)
}

func TestEventsAreKeptWithinTheirBound(t *testing.T) {
	fs := vfs.NewMem()
	last := uint64(0)
	for _, n := range []uint64{1, 60, 60, 3000, 1, 99, 0, 1, 1} {
		s := openOn(t, fs)
		require.NoError(t, s.Append(&record.Batch{Events: events(last+1, last+n)}))
		require.NoError(t, s.Close())
		last += n
		assert.Equal(t, events(last-min(last, 100)+1, last), loadFrom(t, fs).Events)
	}

	s, err := Open(testDir, Options{FS: fs, KeepEvents: 1_000_000})
	require.NoError(t, err)
	defer s.Close()
	state, err := s.Load()
	require.NoError(t, err)
	assert.Len(t, state.Events, 101, "older chunks are deleted, not only hidden")
}

func TestLoadShowsLaterAppends(t *testing.T) {
	s := openOn(t, vfs.NewMem())
	defer s.Close()
	require.NoError(t, s.Append(&record.Batch{Meta: &record.Meta{LastJobID: 3}}))
	state, err := s.Load()
	require.NoError(t, err)
	assert.Equal(t, &record.Meta{LastJobID: 3}, state.Meta)
}

func TestBlobs(t *testing.T) {
	fs := vfs.NewMem()
	onDisk, inMemory := openOn(t, fs), Memory()
	for _, s := range []Store{onDisk, inMemory} {
		require.NoError(t, s.PutBlob("a", []byte("kept")))
		require.NoError(t, s.PutBlob("b", []byte("dropped")))
		require.NoError(t, s.KeepBlobs(map[string]bool{"a": true}))
	}
	require.NoError(t, onDisk.Close())
	for _, s := range []Store{openOn(t, fs), inMemory} {
		data, err := s.Blob("a")
		require.NoError(t, err)
		assert.Equal(t, "kept", string(data))
		_, err = s.Blob("b")
		assert.ErrorIs(t, err, api.ErrNotFound)
		require.NoError(t, s.Close())
	}
}

func BenchmarkTwoMillionTasks(b *testing.B) {
	const jobs, perJob = 1000, 2000
	template := make([]record.TaskEntry, perJob)
	for i := range template {
		template[i] = placed(0, i)
	}
	dir := b.TempDir()
	opts := Options{KeepEvents: 100_000}
	b.Run("append", func(b *testing.B) {
		for b.Loop() {
			s, err := Open(dir, opts)
			require.NoError(b, err)
			for job := range uint64(jobs) {
				batch := &record.Batch{Tasks: template, Events: events(job*perJob+1, (job+1)*perJob)}
				for i := range template {
					template[i].JobID = job
					batch.Events[i].Task = &template[i].Value.Task
				}
				require.NoError(b, s.Append(batch))
			}
			require.NoError(b, s.Close())
		}
	})
	b.Run("load", func(b *testing.B) {
		for b.Loop() {
			s, err := Open(dir, opts)
			require.NoError(b, err)
			state, err := s.Load()
			require.NoError(b, err)
			require.Equal(b, jobs*perJob, len(state.Tasks)) //nolint:testifylint // Len would print them all
			require.NoError(b, s.Close())
		}
	})
}

package kube_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/kube"
	"github.com/berth-scheduler/berth/internal/plane"
)

func isBinding(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/binding") }

// burst makes nodes with room for 200 pods, and 210 pods.
func (w *world) burst() (fit int) {
	for i := range 20 {
		w.node(fmt.Sprint("n", i), "cpu=10")
	}
	require.NoError(w, plane.Each(210, 16, func(i int) error {
		_, err := w.api.Pods("default").Create(w.ctx, plane.Pod(fmt.Sprint("p", i), kube.DefaultName, "cpu=1"), create)
		return err
	}))
	return 200
}

// delayed is a request that reaches the API server whenever the test says, whatever its sender has concluded.
func delayed(r *http.Request, send http.RoundTripper) (arrive func() (status int)) {
	late := r.Clone(context.WithoutCancel(r.Context()))
	return func() int {
		response, err := send.RoundTrip(late)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestARestartOfTheAPIServerLosesNoPod(t *testing.T) {
	w := newWorld(t)
	fit := w.burst()
	var bindings atomic.Int32
	midway := make(chan struct{})
	w.start(setup{network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
		if isBinding(r) && bindings.Add(1) == 100 {
			close(midway)
		}
		return send.RoundTrip(r)
	}})
	<-midway
	require.NoError(t, w.RestartServer(w.ctx))
	w.settles(fit)
	assert.Greater(t, int(bindings.Load()), fit, "no binding was cut off")
}

func TestAnExpiredWatchIsMadeUpForInOnePiece(t *testing.T) {
	w := newWorld(t)
	w.node("a", "cpu=2")
	w.node("b", "cpu=1")
	w.pod("old", "cpu=2", on("a"))
	var watches atomic.Int32
	streams, cut, resume := make(chan io.Closer, 1), make(chan struct{}), make(chan struct{})
	w.start(setup{network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
		query := r.URL.Query()
		if !strings.HasSuffix(r.URL.Path, "/pods") || !query.Has("watch") {
			return send.RoundTrip(r)
		}
		nth := watches.Add(1)
		if nth == 2 {
			close(cut)
			<-resume
			query.Set("resourceVersion", "1")
			r.URL.RawQuery = query.Encode()
		}
		response, err := send.RoundTrip(r)
		if nth == 1 && err == nil {
			reader, writer := io.Pipe()
			go func(body io.ReadCloser) { _, _ = io.Copy(writer, body); _ = body.Close() }(response.Body)
			response.Body = reader
			streams <- writer
		}
		return response, err
	}})
	w.pod("patient", "cpu=2")
	w.waits("patient", "not enough free cpu")

	require.NoError(t, (<-streams).Close())
	<-cut
	w.remove("old")
	w.pod("new", "cpu=2", on("a"))
	w.pod("unseen", "cpu=1")
	close(resume)
	assert.Equal(t, "b", w.bound("unseen"))
	w.settles(2)
	assert.EqualValues(t, 3, watches.Load())
}

func TestANodeDeletedMidBindGetsNoPod(t *testing.T) {
	w := newWorld(t)
	w.node("a", "cpu=1")
	var bindings atomic.Int32
	held, release := make(chan func() int, 1), make(chan struct{})
	w.start(setup{network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
		if isBinding(r) && bindings.Add(1) == 1 {
			held <- delayed(r, send)
			<-release
			return nil, errors.New("too late")
		}
		return send.RoundTrip(r)
	}})
	defer close(release)
	w.pod("web", "cpu=1")
	arrive := <-held
	require.NoError(t, w.api.Nodes().Delete(w.ctx, "a", atOnce))
	w.waits("web", "has no hosts")
	assert.Equal(t, http.StatusConflict, arrive())
	w.node("b", "cpu=1")
	assert.Equal(t, "b", w.bound("web"))
}

func TestABindingWithNoAnswerKeepsItsRoom(t *testing.T) {
	w := newWorld(t)
	w.node("a", "cpu=1")
	lost, calledOff := make(chan func() int, 1), make(chan struct{})
	callOff := sync.OnceFunc(func() { close(calledOff) })
	w.start(setup{network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
		switch {
		case strings.HasSuffix(r.URL.Path, "/first/binding"):
			lost <- delayed(r, send)
		case strings.HasSuffix(r.URL.Path, "/first/status"):
			callOff()
		default:
			return send.RoundTrip(r)
		}
		return nil, context.DeadlineExceeded
	}})
	w.pod("first", "cpu=1")
	<-calledOff
	w.pod("second", "cpu=1")
	w.waits("second", "not enough free cpu")
	assert.Equal(t, http.StatusCreated, (<-lost)())
	w.event("first", "Scheduled", "to a")
	w.settles(1)
}

func TestABindingThatFailsFreesItsRoom(t *testing.T) {
	for name, answer := range map[string]func() (*http.Response, error){
		"refused": func() (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader("not today"))}, nil
		},
		"lost each time": func() (*http.Response, error) { return nil, errors.New("not today") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.node("a", "cpu=1")
			w.start(setup{network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
				if strings.HasSuffix(r.URL.Path, "/first/binding") {
					return answer()
				}
				return send.RoundTrip(r)
			}})
			w.pod("first", "cpu=1")
			assert.Contains(t, waitOf(w.waits("first", "binding first to node a failed")), "not today")
			w.pod("second", "cpu=1")
			assert.Equal(t, "a", w.bound("second"))
		})
	}
}

func TestAPlaceIsCheckedAgainBeforeItsBinding(t *testing.T) {
	w := newWorld(t)
	w.burst()
	release := make(chan struct{})
	b := w.start(setup{kube: kube.Options{CallTimeout: patience}, network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
		if isBinding(r) {
			<-release
		}
		return send.RoundTrip(r)
	}})
	tasksOn := func(node string, count int) {
		w.until(func() (bool, any) {
			hosts, err := b.Hosts(w.ctx, api.Query{Name: node})
			return err == nil && hosts.Items[0].Status.Tasks == count, hosts.Items
		})
	}
	// These two nodes are filled last, so their pods wait behind the bindings that are held up.
	tasksOn("n9", 10)
	w.ok(w.api.Nodes().Patch(w.ctx, "n8", types.MergePatchType, []byte(`{"spec": {"unschedulable": true}}`), metav1.PatchOptions{}))
	w.pod("theirs", "cpu=4", on("n9"))
	tasksOn("n8", 0)
	tasksOn("n9", 11)
	close(release)
	w.settles(180 + 6 + 1)
}

func TestTwoBerthsOverfillNoNode(t *testing.T) {
	w := newWorld(t)
	fit := w.burst()
	options := kube.Options{LeaseDuration: kube.MinLeaseDuration}
	var bindings atomic.Int32
	frozen, thaw := make(chan struct{}), make(chan struct{})
	w.start(setup{kube: options, network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
		if isBinding(r) && bindings.Add(1) == 50 {
			close(frozen)
		}
		if bindings.Load() >= 50 && isBinding(r) {
			// What a frozen process has begun to send arrives, whatever its deadline.
			r = r.Clone(context.WithoutCancel(r.Context()))
		}
		if bindings.Load() >= 50 {
			<-thaw
		}
		return send.RoundTrip(r)
	}})
	endFreeze := sync.OnceFunc(func() { close(thaw) })
	defer endFreeze()
	<-frozen

	// The second chooses otherwise, and the first wakes while it is at work.
	second := w.start(setup{
		kube: options, host: host.Options{Strategies: []api.UseStrategy{{Slot: api.Slot{Role: "scorer"}, Name: "spread"}}},
		network: func(r *http.Request, send http.RoundTripper) (*http.Response, error) {
			if isBinding(r) {
				endFreeze()
				time.Sleep(50 * time.Millisecond)
			}
			return send.RoundTrip(r)
		},
	})
	w.settles(fit)

	second.stop()
	w.node("extra", "cpu=3")
	w.settles(fit + 3)
}

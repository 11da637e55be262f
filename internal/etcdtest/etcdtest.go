// Package etcdtest runs real etcd clusters on loopback, for tests.
package etcdtest

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Cluster lasts as long as its test.
type Cluster struct {
	Members []*Member
}

// Member is one etcd process.
type Member struct {
	// Address is where clients reach it, as HOST:PORT.
	Address string
	Process *os.Process

	tb     testing.TB
	args   []string
	log    string
	exited chan struct{}
}

// Start returns once every member serves. Its clients use TLS if the flags hold --cert-file.
// Without etcd on PATH it skips the test, or in CI fails it.
func Start(tb testing.TB, members int, flags ...string) *Cluster {
	tb.Helper()
	if _, err := exec.LookPath("etcd"); err != nil {
		const reason = "etcd is not on PATH: .ci/kubernetes-programs installs it"
		require.NotEqual(tb, "true", os.Getenv("CI"), reason)
		tb.Skip(reason)
	}
	scheme := "http://"
	if strings.Contains(strings.Join(flags, " "), "--cert-file") {
		scheme = "https://"
	}
	addresses, dir := freeAddresses(tb, 2*members), tb.TempDir()
	var peers []string
	for i := range members {
		peers = append(peers, fmt.Sprintf("m%d=http://%s", i, addresses[members+i]))
	}
	c := &Cluster{}
	for i, peer := range peers {
		name, peerURL, _ := strings.Cut(peer, "=")
		m := &Member{Address: addresses[i], tb: tb, log: filepath.Join(dir, name+".log"), args: append([]string{
			"--name", name, "--data-dir", filepath.Join(dir, name), "--initial-cluster", strings.Join(peers, ","),
			"--listen-client-urls", scheme + addresses[i], "--advertise-client-urls", scheme + addresses[i],
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
		}, flags...)}
		c.Members = append(c.Members, m)
		m.launch()
		tb.Cleanup(m.Kill)
	}
	for _, m := range c.Members {
		m.await()
	}
	return c
}

// freeAddresses are below the ports that the system hands out, so that nobody takes one while its member is down.
func freeAddresses(tb testing.TB, n int) (addresses []string) {
	for tries := 0; len(addresses) < n; tries++ {
		require.Less(tb, tries, 1000, "no free port")
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 10_000+rand.N(10_000))); err == nil {
			defer listener.Close()
			addresses = append(addresses, listener.Addr().String())
		}
	}
	return addresses
}

// URL is the cluster as berth serve --store takes it.
func (c *Cluster) URL(prefix string) string {
	var addresses []string
	for _, m := range c.Members {
		addresses = append(addresses, m.Address)
	}
	return "etcd://" + strings.Join(addresses, ",") + "/" + prefix
}

func (m *Member) launch() {
	log, err := os.Create(m.log)
	require.NoError(m.tb, err)
	defer log.Close()
	cmd := exec.Command("etcd", m.args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = []string{"ETCD_UNSUPPORTED_ARCH=" + runtime.GOARCH}, log, log
	require.NoError(m.tb, cmd.Start())
	exited := make(chan struct{})
	m.Process, m.exited = cmd.Process, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

func (m *Member) await() {
	for giveUp := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		log, _ := os.ReadFile(m.log)
		if strings.Contains(string(log), "ready to serve client requests") {
			return
		}
		select {
		case <-m.exited:
			require.FailNow(m.tb, "etcd exited", string(log))
		default:
			require.True(m.tb, time.Now().Before(giveUp), "etcd is not ready: %s", log)
		}
	}
}

// Kill ends the process as kill -9 does.
func (m *Member) Kill() {
	_ = m.Process.Kill()
	<-m.exited
}

// Freeze returns once a child process has stopped, which a signal alone does not wait for.
func Freeze(tb testing.TB, child *os.Process) (thaw func()) {
	require.NoError(tb, child.Signal(syscall.SIGSTOP))
	var err error = syscall.EINTR
	for errors.Is(err, syscall.EINTR) {
		_, err = syscall.Wait4(child.Pid, nil, syscall.WUNTRACED, nil)
	}
	require.NoError(tb, err)
	return func() { require.NoError(tb, child.Signal(syscall.SIGCONT)) }
}

// Restart starts killed members on their data, and waits until they serve.
func Restart(members ...*Member) {
	for _, m := range members {
		m.launch()
	}
	for _, m := range members {
		m.await()
	}
}

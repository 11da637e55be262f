package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-scheduler/berth/host"
	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/client"
)

// A berth is a live one with a data folder: embedded, or a server.
type berth interface {
	api.Service
	Backup(context.Context) ([]byte, error)
	scrape(context.Context) error
	adminToken() string
	agent(secret string) (api.AgentService, error)
	start(context.Context) error
	stop() error
}

const providerName = "bench"

// providerScript makes hosts that are ready at once.
const providerScript = `#!/bin/sh
cat > /dev/null
case $1 in
  create | status) echo '{"state": "ready"}' ;;
  release) echo '{"state": "absent"}' ;;
  list) echo '{"hosts": []}' ;;
esac
`

// furnish gives a folder the provider, and a data folder that shares the lab's compiled modules.
func furnish(l *lab, dir string) (data, provider string, err error) {
	data, provider = filepath.Join(dir, "data"), filepath.Join(dir, "provider")
	return data, provider, errors.Join(
		os.WriteFile(provider, []byte(providerScript), 0o700), //nolint:gosec // it must be executable
		os.MkdirAll(l.cacheDir(), 0o700), os.Mkdir(data, 0o700), os.Symlink(l.cacheDir(), filepath.Join(data, "cache")))
}

type embedded struct {
	*host.Berth
	opts  host.Options
	token string
}

func embed(ctx context.Context, l *lab, dir string) (berth, error) {
	data, provider, err := furnish(l, dir)
	if err != nil {
		return nil, err
	}
	e := &embedded{opts: host.Options{Data: data, StrategyDeadline: time.Minute, Providers: []api.Provider{{Name: providerName, Command: []string{provider}}}}}
	return e, e.start(ctx)
}

func (e *embedded) start(ctx context.Context) error {
	opened, err := host.Open(ctx, e.opts)
	if err == nil {
		e.Berth, e.token = opened, readIn(e.opts.Data, host.AdminTokenFile)
	}
	return err
}

func (e *embedded) adminToken() string { return e.token }

func (e *embedded) agent(secret string) (api.AgentService, error) {
	session, err := e.Authenticate(secret)
	return e.AsAgent(session), err
}

func (e *embedded) stop() error { return e.Close() }

func (e *embedded) scrape(context.Context) error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e.Collector())
	_, err := registry.Gather()
	return err
}

type served struct {
	*client.Client
	binary, dir, data, provider string
	url, token                  string
	process                     *os.Process
	exited                      chan error
}

func serve(ctx context.Context, l *lab, dir string) (_ berth, err error) {
	s := &served{binary: filepath.Join(l.dir, "berth"), dir: dir}
	if _, err := os.Stat(s.binary); err != nil {
		if output, err := exec.CommandContext(ctx, "go", "build", "-o", s.binary, "./cmd/berth").CombinedOutput(); err != nil {
			return nil, fmt.Errorf("go build: %w\n%s", err, output)
		}
	}
	if s.data, s.provider, err = furnish(l, dir); err != nil {
		return nil, err
	}
	return s, s.start(ctx)
}

// command runs berth with none of the developer's settings.
func (s *served) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.binary, args...)
	cmd.Dir, cmd.Env = s.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "BERTH_DATA=" + s.data}
	return cmd
}

func (s *served) start(ctx context.Context) (err error) {
	if err := os.RemoveAll(filepath.Join(s.data, "server.url")); err != nil {
		return err
	}
	var log bytes.Buffer
	cmd := s.command(ctx, "serve", "--listen=127.0.0.1:0", "--log-level=warn", "--strategy-deadline=1m", "--provider="+providerName+"="+s.provider)
	cmd.Stderr = &log
	if err := cmd.Start(); err != nil {
		return err
	}
	exited := make(chan error, 1)
	go func() {
		if err := cmd.Wait(); err != nil {
			exited <- fmt.Errorf("berth serve: %w\n%s", err, &log)
		}
		close(exited)
	}()
	s.process, s.exited = cmd.Process, exited
	for s.url = ""; s.url == ""; s.url = readIn(s.data, "server.url") {
		select {
		case err := <-exited:
			return errors.Join(errors.New("the server did not start"), err)
		case <-time.After(time.Millisecond):
		}
	}
	s.token = readIn(s.data, host.AdminTokenFile)
	s.Client, err = client.New(client.Options{Server: s.url, Token: s.token})
	return err
}

func (s *served) adminToken() string { return s.token }

func (s *served) agent(secret string) (api.AgentService, error) {
	if secret == s.token {
		return s.Client, nil
	}
	return client.New(client.Options{Server: s.url, Token: secret})
}

// readIn gives "" for a file that the folder does not have yet.
func readIn(dir, name string) string {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return string(bytes.TrimSpace(content))
}

func (s *served) stop() error {
	s.Close()
	_ = s.process.Signal(syscall.SIGTERM) // if it has ended already, exited says how
	return <-s.exited
}

func (s *served) scrape(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/metrics", nil)
	if err != nil {
		return err
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("/metrics answered %s", resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

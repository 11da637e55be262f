package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/berth-scheduler/berth/host/api"
	"github.com/berth-scheduler/berth/host/manifest"
)

// Where a command finds its act's input and policy.
const inputFile, policyFolder = "input.yaml", "policy"

// A performer does an act, and returns the time that a user would have waited.
type performer func(context.Context, berth, act) (time.Duration, error)

func playLive(open func(context.Context, *lab, string) (berth, error), do performer) func(context.Context, *lab, scene) ([]outcome, error) {
	return func(ctx context.Context, l *lab, s scene) (outcomes []outcome, err error) {
		dir, err := os.MkdirTemp(l.dir, "site")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(dir)
		b, err := open(ctx, l, dir)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, b.stop()) }()
		var marked uint64
		for i, t := range s {
			times, err := t.playOn(ctx, b, do)
			if err != nil {
				return outcomes, fmt.Errorf("%s: %w", t.name, err)
			}
			before := marked
			if marked, err = mark(ctx, b, marker(i)); err != nil {
				return outcomes, err
			}
			outcomes = append(outcomes, outcome{times, int(marked-before) - 1})
		}
		return outcomes, nil
	}
}

func (t trial) playOn(ctx context.Context, b berth, do performer) (times []time.Duration, err error) {
	if t.once() {
		runtime.GC()
	}
	for _, a := range t.acts {
		do := do
		if a.untimed {
			do = perform
		}
		took, err := do(ctx, b, a)
		if err != nil {
			return nil, err
		}
		waited, err := timeOf(func() error { return a.await(ctx, b) })
		if err != nil {
			return nil, err
		}
		if !a.untimed {
			times = append(times, took+waited)
		}
	}
	return times, nil
}

func (a act) await(ctx context.Context, service api.Service) error {
	if a.settled == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for ; ; time.Sleep(time.Millisecond) {
		if done, err := a.settled(ctx, service); done || err != nil {
			return err
		}
	}
}

// mark returns the allocation that a marker gets.
func mark(ctx context.Context, b berth, job *api.Job) (uint64, error) {
	if err := applying(job).write(ctx, b); err != nil {
		return 0, err
	}
	tasks, err := b.Tasks(ctx, api.Query{Name: job.Name})
	if err != nil {
		return 0, err
	}
	return tasks.Items[0].Allocation, deleting(job).write(ctx, b)
}

func timeOf(work func() error) (time.Duration, error) {
	start := time.Now()
	err := work()
	return time.Since(start), err
}

func canCall(a act) bool { return a.call != nil || a.writes() }

func perform(ctx context.Context, b berth, a act) (time.Duration, error) {
	return timeOf(func() error {
		if a.call != nil {
			return a.call(ctx, b)
		}
		return a.write(ctx, b)
	})
}

func (a act) write(ctx context.Context, service api.Service) (err error) {
	if len(a.remove) > 0 {
		err = refusal(service.Delete(ctx, a.remove, api.DeleteOptions{Force: true}))
	}
	if len(a.apply) > 0 && err == nil {
		err = refusal(service.Apply(ctx, a.apply, api.ApplyOptions{Wait: true}))
	}
	if a.change != nil && err == nil {
		_, err = service.ChangeHost(ctx, a.host, *a.change, false)
	}
	return err
}

// refusal turns the first one into an error.
func refusal(results []api.Result, err error) error {
	for _, result := range results {
		if !result.OK {
			return fmt.Errorf("%s was refused: %s", result.Describe(), strings.Join(result.Reasons, "; "))
		}
	}
	return err
}

func canType(a act) bool { return a.command != nil || a.writes() || a.untimed }

// typeIn runs a command, from its start to its exit. Its files are written first.
func typeIn(ctx context.Context, b berth, a act) (time.Duration, error) {
	server := b.(*served)
	var input, messages bytes.Buffer
	err := errors.Join(
		manifest.WriteYAML(&input, a.entries()),
		os.WriteFile(filepath.Join(server.dir, inputFile), input.Bytes(), 0o600),
		os.MkdirAll(filepath.Join(server.dir, policyFolder), 0o700),
		os.WriteFile(filepath.Join(server.dir, policyFolder, policyFile), []byte(a.policy), 0o600))
	if err != nil {
		return 0, err
	}
	if a.command == nil {
		a.command = []string{"apply", "-f", inputFile, "--wait"}
	}
	cmd := server.command(ctx, a.command...)
	cmd.Stderr = &messages
	took, err := timeOf(cmd.Run)
	if err != nil {
		return 0, fmt.Errorf("berth %s: %w\n%.2000s", strings.Join(a.command, " "), err, &messages)
	}
	return took, nil
}

package agent

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/berth-scheduler/berth/host/api"
)

// smiTime bounds nvidia-smi, which is slow while it wakes the devices and hangs when one is broken.
const smiTime = 30 * time.Second

// describe measures the machine, and applies the options to what it finds.
func describe(ctx context.Context, opts Options, log *slog.Logger) (api.Machine, error) {
	cores, cpuErr := cpu.CountsWithContext(ctx, true)
	memory, memoryErr := mem.VirtualMemoryWithContext(ctx)
	hostname, nameErr := os.Hostname()
	if err := errors.Join(cpuErr, memoryErr, nameErr); err != nil {
		return api.Machine{}, fmt.Errorf("measuring the machine: %w", err)
	}
	m := api.Machine{
		Pool: opts.Pool, Address: cmp.Or(opts.Address, hostname),
		Capacity: api.Resources{api.CPU: api.Quantity(cores) * api.One, api.Memory: api.Quantity(memory.Total>>20) * api.Mi},
		Labels:   api.Labels{"os": runtime.GOOS, "arch": runtime.GOARCH},
	}
	if models, err := findGPUs(ctx); err != nil {
		log.Warn("nvidia-smi failed, so no GPU is offered until the agent is restarted", "error", err)
	} else if len(models) > 0 {
		m.Capacity[api.GPU] = api.Quantity(len(models)) * api.One
		slices.Sort(models)
		m.Labels["model"] = strings.Join(slices.Compact(models), " + ")
	}
	maps.Copy(m.Labels, opts.Labels)
	if err := adjust(m.Capacity, opts); err != nil {
		return m, err
	}
	_, err := api.Normalize(&api.Host{Name: opts.Name, Pool: m.Pool, Address: m.Address, Capacity: m.Capacity, Labels: m.Labels})
	return m, err
}

// adjust applies Options.Capacity and Options.Reserve, in whatever letter case they name a resource.
func adjust(capacity api.Resources, opts Options) error {
	offered, offerErr := api.Normalize(&api.Host{Name: opts.Name, Capacity: opts.Capacity})
	reserved, reserveErr := api.Normalize(&api.Host{Name: opts.Name, Capacity: opts.Reserve})
	if offerErr != nil {
		return offerErr
	} else if reserveErr != nil {
		return fmt.Errorf("reserve: %w", reserveErr)
	}
	maps.Copy(capacity, offered.(*api.Host).Capacity)
	reserves := reserved.(*api.Host).Capacity
	for _, name := range api.ResourceNames(reserves) {
		has, reserve := capacity[name], reserves[name]
		if reserve > has {
			return api.ErrInvalid.Errorf("cannot reserve %s=%s: this machine has %s", name, api.FormatQuantity(name, reserve), capacity)
		} else if reserve > 0 && has != api.Unlimited {
			capacity[name] -= reserve
		}
	}
	return nil
}

// findGPUs returns the model of each device. A machine without nvidia-smi has none.
func findGPUs(ctx context.Context) (models []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, smiTime)
	defer cancel()
	cmd := exec.CommandContext(ctx, "nvidia-smi", "--query-gpu=index,name", "--format=csv,noheader")
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%w: %.300s", err, bytes.TrimSpace(out))
	}
	// Warnings are mixed in with the rows.
	for line := range strings.Lines(string(out)) {
		first, model, found := strings.Cut(line, ",")
		index, err := strconv.Atoi(strings.TrimSpace(first))
		if !found || err != nil {
			continue
		}
		if index != len(models) {
			return nil, fmt.Errorf("it lists device %d where %d should be", index, len(models))
		}
		models = append(models, strings.TrimSpace(model))
	}
	return models, nil
}

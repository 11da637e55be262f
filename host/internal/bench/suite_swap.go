package main

import (
	"context"
	"fmt"
)

func init() {
	register("swap", "1,000 live swaps of the scorer among three runtimes, under load on 5,000 hosts", swap)
}

func swap(ctx context.Context, l *lab) ([]figure, error) {
	const name = "SwapUnderLoad"
	return goBenchmark{"host/internal/engine", "^Benchmark" + name + "$", fmt.Sprint(100*l.rounds(10), "x"), 1}.quote(ctx,
		quote{name, "p99-pause-ms", "pause of the loop, 99th percentile", "ms", under(5)},
		quote{name, "heap-growth-MiB", "growth of the heap", "MiB", nil},
		quote{name, "descriptor-growth", "growth of open files", "files", nil})
}

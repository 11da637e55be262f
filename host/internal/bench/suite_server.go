package main

import (
	"context"
	"fmt"
)

func init() {
	register("rest-batches", "one-task jobs, 1,000 a request, on 5,000 hosts with Rego admission, a WASM scorer and fsync", restBatches)
	register("rest-lone", "one job at a time on that server, until placed and durable", restLone)
	register("rest-millions", "two million tasks of 1,000 jobs on such a server with 6,100 hosts", restMillions)
	register("idle", "a server with 10,000 full hosts and 100,000 tasks that cannot fit", idle)
}

func restBatches(ctx context.Context, l *lab) ([]figure, error) {
	return goBenchmark{"e2e", "^BenchmarkJobBatches$", fmt.Sprint(10*l.rounds(10), "x"), l.rounds(3)}.quote(ctx,
		quote{"JobBatches", "jobs/s", "jobs placed and durable", "/s", atLeast(10_000)},
		quote{"JobBatches", "server-µs/job", "the server's CPU time for each", "µs", nil})
}

func restLone(ctx context.Context, l *lab) ([]figure, error) {
	return goBenchmark{"e2e", "^BenchmarkLoneJob$", fmt.Sprint(200*l.rounds(10), "x"), l.rounds(3)}.quote(ctx,
		quote{"LoneJob", "p50-ms", "a job, median", "ms", nil},
		quote{"LoneJob", "p99-ms", "a job, 99th percentile", "ms", nil},
		quote{"LoneJob", "sync-p99-ms", "the disk's sync, 99th percentile", "ms", nil},
		quote{"LoneJob", "over-sync-ms", "a job beyond the sync, 99th percentile", "ms", atMost(5)})
}

func restMillions(ctx context.Context, l *lab) ([]figure, error) {
	const name = "TwoMillionTasks"
	return goBenchmark{"e2e", "^Benchmark" + name + "$", "1x", l.rounds(3)}.quote(ctx,
		quote{name, "placed-s", "placed and durable", "s", under(30)},
		quote{name, "peak-GiB", "the server's peak resident memory", "GiB", under(2)},
		quote{name, "restart-s", "a restart on that data, until it answers", "s", under(10)})
}

func idle(ctx context.Context, l *lab) ([]figure, error) {
	return goBenchmark{"e2e", "^BenchmarkIdle$", fmt.Sprint(5*l.rounds(6), "x"), 1}.quote(ctx,
		quote{"Idle", "core-%", "share of one core", "%", under(1)},
		quote{"Idle", "cli-ms", "berth get pools, median", "ms", under(50)})
}

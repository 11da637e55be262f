package main

import (
	"context"
	"fmt"
	"os/exec"
)

func init() {
	register("failover", "the longest pause in placement, with three servers on three etcd members under load", failover)
}

func failover(ctx context.Context, l *lab) ([]figure, error) {
	if _, err := exec.LookPath("etcd"); err != nil {
		return nil, fmt.Errorf("%w: %w: .ci/kubernetes-programs installs it", errLacking, err)
	}
	const drill, large = "Failover", "FailoverWithTwoMillionTasks"
	figures, err := goBenchmark{"e2e", "^Benchmark" + drill + "$", fmt.Sprint(l.rounds(2), "x"), 1}.quote(ctx,
		quote{drill, "s/killed-leader", "kill -9 of the leader", "s", under(5)},
		quote{drill, "s/frozen-leader", "the leader frozen past its lease", "s", under(5)},
		quote{drill, "s/killed-etcd-leader", "kill -9 of etcd's leader", "s", under(5)})
	if err != nil {
		return figures, err
	}
	more, err := goBenchmark{"e2e", "^Benchmark" + large + "$", "1x", l.rounds(3)}.quote(ctx,
		quote{large, "s/killed-leader", "kill -9 of the leader, two million tasks", "s", under(5)})
	return append(figures, more...), err
}

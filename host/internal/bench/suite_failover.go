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
	const name = "Failover"
	return goBenchmark{"e2e", "^Benchmark" + name + "$", fmt.Sprint(l.rounds(2), "x"), 1}.quote(ctx,
		quote{name, "s/killed-leader", "kill -9 of the leader", "s", under(5)},
		quote{name, "s/frozen-leader", "the leader frozen past its lease", "s", under(5)},
		quote{name, "s/killed-etcd-leader", "kill -9 of etcd's leader", "s", under(5)})
}

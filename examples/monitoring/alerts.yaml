# Prometheus alert rules. They take all targets of the job "berth" for the servers of one cluster.
groups:
  - name: berth
    rules:
      - alert: BerthTakesNoWrites
        expr: absent(berth_ready{job="berth"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No Berth server takes writes, so nothing is placed.

      - alert: BerthServerDown
        expr: up{job="berth"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or its token has expired."

      - alert: BerthStoreFailing
        expr: increase(berth_store_failures_total{job="berth"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} failed to write its store. Check its log and its disk."

      - alert: BerthCommitsSlow
        expr: histogram_quantile(0.99, sum by (instance, le) (rate(berth_commit_seconds_bucket{job="berth"}[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One commit in a hundred takes over 250 ms on {{ $labels.instance }}."

      - alert: BerthOverloaded
        expr: rate(berth_refusals_total{job="berth", code="overloaded"}[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing requests for lack of room."

      - alert: BerthAgentOutage
        expr: berth_agent_outage{job="berth"} == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: So many agents are silent that Berth marks no host down. Check the network.

      - alert: BerthStrategyOutOfService
        expr: berth_strategy_health{job="berth", health="out-of-service"} == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.strategy }}, the {{ $labels.role }} of pool {{ $labels.pool }}, is out of service. See berth strategy list."

      - alert: BerthStrategyFaulting
        expr: rate(berth_strategy_faults_total{job="berth"}[5m]) / rate(berth_strategy_calls_total{job="berth"}[5m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the calls to {{ $labels.strategy }} fault in pool {{ $labels.pool }}."

      - alert: BerthPoolFull
        expr: >-
          sum by (pool, resource) (berth_allocated{job="berth"}) / sum by (pool, resource) (berth_capacity{job="berth"}) > 0.95
          and on (pool) sum by (pool) (berth_pending_tasks{job="berth"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Tasks wait in pool {{ $labels.pool }}, whose {{ $labels.resource }} is over 95% allocated."

      - alert: BerthQueueStuck
        expr: >-
          sum by (pool) (berth_pending_tasks{job="berth"}) > 0
          and on () sum(rate(berth_placements_total{job="berth"}[5m])) == 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Tasks wait in pool {{ $labels.pool }}, and nothing was placed for 30 minutes. See berth explain."

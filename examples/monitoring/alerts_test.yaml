# promtool test rules alerts_test.yaml
# All is well for ten minutes, and then everything goes wrong but in the pool "calm".
rule_files: [alerts.yaml]

tests:
  - interval: 1m
    input_series:
      - {series: 'berth_ready{job="berth", instance="a"}', values: 1x10 0x50}
      - {series: 'berth_ready{job="berth", instance="standby"}', values: 0x60}
      - {series: 'up{job="berth"}', values: 1x10 0x50}
      - {series: 'berth_store_failures_total{job="berth"}', values: 0x10 1+1x50}
      - {series: 'berth_commit_seconds_bucket{job="berth", le="0.25"}', values: 0+10x10 100x50}
      - {series: 'berth_commit_seconds_bucket{job="berth", le="1"}', values: 0+10x60}
      - {series: 'berth_commit_seconds_bucket{job="berth", le="+Inf"}', values: 0+10x60}
      - {series: 'berth_refusals_total{job="berth", code="overloaded"}', values: 0x10 1+1x50}
      - {series: 'berth_refusals_total{job="berth", code="invalid"}', values: 0+1x60}
      - {series: 'berth_agent_outage{job="berth"}', values: 0x10 1x50}
      - {series: 'berth_strategy_health{job="berth", pool="busy", health="out-of-service"}', values: 0x10 1x50}
      - {series: 'berth_strategy_health{job="berth", pool="calm", health="healthy"}', values: 1x60}
      - {series: 'berth_strategy_calls_total{job="berth", pool="busy"}', values: 0+100x60}
      - {series: 'berth_strategy_faults_total{job="berth", pool="busy"}', values: 0x10 5+5x50}
      - {series: 'berth_placements_total{job="berth"}', values: 0+10x10 100x50}
      - {series: 'berth_pending_tasks{job="berth", pool="busy"}', values: 3x60}
      - {series: 'berth_pending_tasks{job="berth", pool="calm"}', values: 0x60}
      - {series: 'berth_capacity{job="berth", pool="busy", resource="gpu"}', values: 100x60}
      - {series: 'berth_allocated{job="berth", pool="busy", resource="gpu"}', values: 50x10 99x50}
      - {series: 'berth_capacity{job="berth", pool="calm", resource="gpu"}', values: 100x60}
      - {series: 'berth_allocated{job="berth", pool="calm", resource="gpu"}', values: 100x60}
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
      - expr: count by (alertname, pool) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="BerthTakesNoWrites"}', value: 1}
          - {labels: '{alertname="BerthServerDown"}', value: 1}
          - {labels: '{alertname="BerthStoreFailing"}', value: 1}
          - {labels: '{alertname="BerthCommitsSlow"}', value: 1}
          - {labels: '{alertname="BerthOverloaded"}', value: 1}
          - {labels: '{alertname="BerthAgentOutage"}', value: 1}
          - {labels: '{alertname="BerthStrategyOutOfService", pool="busy"}', value: 1}
          - {labels: '{alertname="BerthStrategyFaulting", pool="busy"}', value: 1}
          - {labels: '{alertname="BerthPoolFull", pool="busy"}', value: 1}
          - {labels: '{alertname="BerthQueueStuck", pool="busy"}', value: 1}

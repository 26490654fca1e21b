# promtool test rules alerts.test.yml. Each alert is seen first quiet and then firing.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a replica that stays away, and not a restart
    interval: 1m
    input_series:
      - series: 'up{job="toprecs", instance="a"}'
        values: 1 0 1 1 0x10
    alert_rule_test:
      - {alertname: ToprecsDown, eval_time: 5m}
      - alertname: ToprecsDown
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: toprecs, instance: a, severity: critical}
            exp_annotations:
              summary: a does not answer Prometheus.
              runbook: docs/operations.md#alerts

  - name: lag that lasts, and not a burst
    interval: 1m
    input_series:
      - series: 'toprecs_lag_events{job="toprecs", instance="a"}'
        values: 50000x5 0x5 50000x20
    alert_rule_test:
      - {alertname: ToprecsLagging, eval_time: 20m}
      - alertname: ToprecsLagging
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: toprecs, instance: a, severity: warning}
            exp_annotations:
              summary: a is more than 10,000 events behind.
              runbook: docs/operations.md#alerts

  - name: an outage, and not a leader election
    interval: 1m
    input_series:
      - series: 'toprecs_kafka_up{job="toprecs", instance="a"}'
        values: 1 0 1 1 0x10
    alert_rule_test:
      - {alertname: ToprecsBrokerLost, eval_time: 5m}
      - alertname: ToprecsBrokerLost
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: toprecs, instance: a, severity: critical}
            exp_annotations:
              summary: a cannot read from or write to Kafka.
              runbook: docs/operations.md#alerts

  - name: silence on every type of event
    interval: 1m
    input_series:
      - series: 'toprecs_events_total{job="toprecs", instance="a", type="rating"}'
        values: 0+10x20 200x60
      - series: 'toprecs_events_total{job="toprecs", instance="a", type="unrate"}'
        values: 0x80
    alert_rule_test:
      - {alertname: ToprecsInputSilent, eval_time: 45m}
      - alertname: ToprecsInputSilent
        eval_time: 55m
        exp_alerts:
          - exp_labels: {job: toprecs, severity: warning}
            exp_annotations:
              summary: No replica has read an event for half an hour.
              runbook: docs/operations.md#alerts

  - name: a refresh that has fallen behind
    interval: 1m
    input_series:
      - series: 'toprecs_stalest_list_age_seconds{job="toprecs", instance="a"}'
        values: 300x10 300+60x30
    alert_rule_test:
      - {alertname: ToprecsListsStale, eval_time: 15m}
      - alertname: ToprecsListsStale
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: toprecs, instance: a, severity: warning}
            exp_annotations:
              summary: a has lists that are over ten minutes stale.
              runbook: docs/operations.md#alerts

  - name: a rise in popular fill, and not a steady high share
    interval: 1m
    input_series:
      - series: 'toprecs_entries_published_total{job="toprecs", instance="a", reason="popular"}'
        values: 0+40x300 12090+90x60
      - series: 'toprecs_entries_published_total{job="toprecs", instance="a", reason="similar"}'
        values: 0+60x300 18010+10x60
    alert_rule_test:
      - {alertname: ToprecsPopularFillRising, eval_time: 300m}
      - alertname: ToprecsPopularFillRising
        eval_time: 335m
        exp_alerts:
          - exp_labels: {job: toprecs, severity: warning}
            exp_annotations:
              summary: The share of popular fill is over 20 points above that of the last day.
              runbook: docs/operations.md#alerts

  - name: a single bad message
    interval: 1m
    input_series:
      - series: 'toprecs_events_total{job="toprecs", instance="a", outcome="rejected"}'
        values: 0x10 1x20
      - series: 'toprecs_events_total{job="toprecs", instance="a", outcome="applied"}'
        values: 0+100x30
    alert_rule_test:
      - {alertname: ToprecsDeadLetters, eval_time: 10m}
      - alertname: ToprecsDeadLetters
        eval_time: 18m
        exp_alerts:
          - exp_labels: {job: toprecs, severity: warning}
            exp_annotations:
              summary: Bad messages are arriving on an input topic.
              runbook: docs/operations.md#alerts

  - name: checkpoints that keep failing
    interval: 1m
    input_series:
      - series: 'toprecs_checkpoint_age_seconds{job="toprecs", instance="a"}'
        values: 50x10 60+60x30
    alert_rule_test:
      - {alertname: ToprecsCheckpointOld, eval_time: 20m}
      - alertname: ToprecsCheckpointOld
        eval_time: 35m
        exp_alerts:
          - exp_labels: {job: toprecs, instance: a, severity: warning}
            exp_annotations:
              summary: a has changes that are unsaved after 15 minutes.
              runbook: docs/operations.md#alerts

  - name: memory that stays near the budget
    interval: 1m
    input_series:
      - series: 'process_resident_memory_bytes{job="toprecs", instance="a"}'
        values: 800x15 900x20
      - series: 'toprecs_memory_budget_bytes{job="toprecs", instance="a"}'
        values: 1000x35
    alert_rule_test:
      - {alertname: ToprecsMemoryHigh, eval_time: 15m}
      - alertname: ToprecsMemoryHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: toprecs, instance: a, severity: warning}
            exp_annotations:
              summary: a uses over 85% of its memory budget.
              runbook: docs/operations.md#alerts

  - name: reading stopped at the budget
    interval: 1m
    input_series:
      - series: 'toprecs_memory_budget_reached{job="toprecs", instance="a"}'
        values: 0x5 1x5
    alert_rule_test:
      - {alertname: ToprecsMemoryFull, eval_time: 5m}
      - alertname: ToprecsMemoryFull
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: toprecs, instance: a, severity: critical}
            exp_annotations:
              summary: a has reached its memory budget and reads no events.
              runbook: docs/operations.md#alerts

  - name: partitions with no owner, and not a take-over
    interval: 1m
    input_series:
      - series: 'toprecs_partitions{job="toprecs", instance="a"}'
        values: 6x20
      - series: 'toprecs_partitions_owned{job="toprecs", instance="a"}'
        values: 6 3 6x5 3x13
    alert_rule_test:
      - {alertname: ToprecsPartitionsUnowned, eval_time: 10m}
      - alertname: ToprecsPartitionsUnowned
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: toprecs, severity: critical}
            exp_annotations:
              summary: Some users have no replica that publishes their lists.
              runbook: docs/operations.md#alerts

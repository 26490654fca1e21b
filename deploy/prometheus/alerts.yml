# Each expression ends in its threshold. Fit those to your stream, and rerun alerts.test.yml.
groups:
  - name: toprecs
    rules:
      - alert: ToprecsDown
        expr: up{job="toprecs"} < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer Prometheus."
          runbook: docs/operations.md#alerts

      - alert: ToprecsLagging
        expr: toprecs_lag_events > 10000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is more than 10,000 events behind."
          runbook: docs/operations.md#alerts

      - alert: ToprecsBrokerLost
        expr: toprecs_kafka_up < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read from or write to Kafka."
          runbook: docs/operations.md#alerts

      - alert: ToprecsInputSilent
        expr: sum by (job) (rate(toprecs_events_total[15m])) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "No replica has read an event for half an hour."
          runbook: docs/operations.md#alerts

      - alert: ToprecsListsStale
        expr: toprecs_stalest_list_age_seconds > 600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has lists that are over ten minutes stale."
          runbook: docs/operations.md#alerts

      - alert: ToprecsPopularFillRising
        expr: |
          sum by (job) (rate(toprecs_entries_published_total{reason="popular"}[15m]))
            / sum by (job) (rate(toprecs_entries_published_total[15m]))
          - sum by (job) (rate(toprecs_entries_published_total{reason="popular"}[1d]))
            / sum by (job) (rate(toprecs_entries_published_total[1d]))
          > 0.2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The share of popular fill is over 20 points above that of the last day."
          runbook: docs/operations.md#alerts

      - alert: ToprecsDeadLetters
        expr: max by (job) (increase(toprecs_events_total{outcome="rejected"}[15m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Bad messages are arriving on an input topic."
          runbook: docs/operations.md#alerts

      - alert: ToprecsCheckpointOld
        expr: toprecs_checkpoint_age_seconds > 900
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has changes that are unsaved after 15 minutes."
          runbook: docs/operations.md#alerts

      - alert: ToprecsMemoryHigh
        expr: process_resident_memory_bytes / toprecs_memory_budget_bytes > 0.85
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses over 85% of its memory budget."
          runbook: docs/operations.md#alerts

      - alert: ToprecsMemoryFull
        expr: toprecs_memory_budget_reached > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has reached its memory budget and reads no events."
          runbook: docs/operations.md#alerts

      - alert: ToprecsPartitionsUnowned
        expr: max by (job) (toprecs_partitions) - sum by (job) (toprecs_partitions_owned) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Some users have no replica that publishes their lists."
          runbook: docs/operations.md#alerts

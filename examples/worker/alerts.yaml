# Every worker reports the same figures for a policy, so the rules take the maximum.
groups:
  - name: replication
    rules:
      - alert: ReplicationHasNoWorker
        expr: absent(replication_healthy)
        for: 5m
      - alert: ReplicationDatabaseUnreachable
        expr: replication_database_up == 0
        for: 5m
      - alert: ReplicationTableFailed
        expr: max by (policy, table) (replication_table_state{state="failed"}) == 1
        for: 5m
      - alert: ReplicationLagging # set the limit above the schedule's interval
        expr: max by (policy, table) (replication_lag_seconds and ignoring (state) replication_table_state{state="ready"} == 1) > 900
        for: 5m
      - alert: ReplicationSlotHoldsWAL
        expr: max by (policy) (replication_retained_wal_bytes) > 5e9
        for: 15m
      - alert: ReplicationRunsFailing
        expr: sum by (policy) (increase(replication_errors_total[30m])) > 10

# For `promtool test rules`. Each alarm is silent at one time and fires at another. Samples are a
# minute apart, "1x4" is five ones, and "0+60x2" is 0 60 120.
rule_files: [../../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: up{job="baton", instance="a"}
        values: 1x4 0x5
    alert_rule_test:
      - {eval_time: 5m, alertname: BatonDown, exp_alerts: []}
      - eval_time: 6m
        alertname: BatonDown
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "a does not answer"}

  - interval: 1m
    input_series:
      - series: baton_uptime_seconds{job="baton", instance="a"}
        values: 900 960 20 80 30 10
    alert_rule_test:
      - {eval_time: 4m, alertname: BatonRestarting, exp_alerts: []}
      - eval_time: 5m
        alertname: BatonRestarting
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "a keeps starting again"}

  - interval: 1m
    input_series:
      - series: baton_recovering{job="baton", instance="a"}
        values: 1x4 0 1x10
    alert_rule_test:
      - {eval_time: 15m, alertname: BatonStillRecovering, exp_alerts: []}
      - eval_time: 16m
        alertname: BatonStillRecovering
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "a has not finished loading its data"}

  - interval: 1m
    input_series:
      - series: baton_storage_lost{job="baton", instance="a"}
        values: 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonStorageLost, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonStorageLost
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "The files of a are gone. Back it up before it stops"}

  - interval: 1m
    input_series:
      - series: baton_disk_stall_seconds{job="baton", instance="a"}
        values: 0 0.2 18
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonDiskStalled, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonDiskStalled
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "The disk of a stopped answering"}

  - interval: 1m
    input_series:
      - series: baton_disk_stall_seconds{job="baton", instance="a"}
        values: 0 0 0
      - series: baton_disk_stalls_total{job="baton", instance="a"}
        values: 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonDiskStalled, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonDiskStalled
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "The disk of a stopped answering"}

  - interval: 1m
    input_series:
      - series: baton_damaged_files_total{job="baton", instance="a"}
        values: 4 4 5
      - series: baton_uptime_seconds{job="baton", instance="a"}
        values: 9000+60x2
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonDamagedFiles, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonDamagedFiles
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "a found damaged files, and replaced them"}

  - interval: 1m
    input_series:
      - series: baton_damaged_files_total{job="baton", instance="a"}
        values: 1x61
      - series: baton_uptime_seconds{job="baton", instance="a"}
        values: 5+60x61
    alert_rule_test:
      - {eval_time: 61m, alertname: BatonDamagedFiles, exp_alerts: []}
      - eval_time: 1m
        alertname: BatonDamagedFiles
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "a found damaged files, and replaced them"}

  - interval: 1m
    input_series:
      - series: baton_memory_bytes{job="baton", instance="a"}
        values: 80x9 90x5
      - series: baton_max_memory_bytes{job="baton", instance="a"}
        values: 100x15
    alert_rule_test:
      - {eval_time: 14m, alertname: BatonMemoryNearLimit, exp_alerts: []}
      - eval_time: 15m
        alertname: BatonMemoryNearLimit
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "a uses 90% of its max-memory"}

  - interval: 1m
    input_series:
      - series: baton_idempotency_bytes{job="baton", instance="a"}
        values: 80x9 90x5
      - series: baton_max_idempotency_bytes{job="baton", instance="a"}
        values: 100x15
    alert_rule_test:
      - {eval_time: 14m, alertname: BatonIdsNearLimit, exp_alerts: []}
      - eval_time: 15m
        alertname: BatonIdsNearLimit
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "Ids on a take 90% of their budget"}

  - interval: 1m
    input_series:
      - series: baton_disk_full{job="baton", instance="a"}
        values: 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonDiskFull, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonDiskFull
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "a refuses writes, because its disk is full"}

  - interval: 1m
    input_series:
      - series: baton_background_failures_total{job="baton", instance="a"}
        values: 7 7 67
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonBackgroundFailures, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonBackgroundFailures
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "Checkpoints or the archive are failing on a"}

  - interval: 1m
    input_series:
      - series: baton_archive_position{job="baton", instance="a"}
        values: 50x19 60+10x19 260x20
      - series: baton_synced_position{job="baton", instance="a"}
        values: 50x19 65+10x40
    alert_rule_test:
      - {eval_time: 45m, alertname: BatonArchiveStalled, exp_alerts: []}
      - eval_time: 58m
        alertname: BatonArchiveStalled
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "Commits on a are not reaching the archive"}

  - interval: 1m
    input_series:
      - series: baton_tier_lag_bytes{job="baton", instance="a"}
        values: 268435456x9 1073741824x5
    alert_rule_test:
      - {eval_time: 14m, alertname: BatonTierLagging, exp_alerts: []}
      - eval_time: 15m
        alertname: BatonTierLagging
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "A restart of a would replay 1GiB"}

  - interval: 1m
    input_series:
      - series: baton_oldest_snapshot_seconds{job="baton", instance="a"}
        values: 0+60x16
    alert_rule_test:
      - {eval_time: 15m, alertname: BatonOldSnapshot, exp_alerts: []}
      - eval_time: 16m
        alertname: BatonOldSnapshot
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "a has kept a snapshot for 16m 0s"}

  - interval: 1m
    input_series:
      - series: baton_lock_timeouts_total{job="baton", instance="a"}
        values: 0+1x9 60+60x9
    alert_rule_test:
      - {eval_time: 9m, alertname: BatonLockTimeouts, exp_alerts: []}
      - eval_time: 18m
        alertname: BatonLockTimeouts
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "Waits for locks keep timing out on a"}

  - interval: 1m
    input_series:
      - series: baton_errors_total{job="baton", instance="a", code="TOO_MANY_IDS"}
        values: 0x4 1+1x5
      - series: baton_errors_total{job="baton", instance="a", code="CONFLICT"}
        values: 0+99x10
    alert_rule_test:
      - {eval_time: 4m, alertname: BatonOverloaded, exp_alerts: []}
      - eval_time: 9m
        alertname: BatonOverloaded
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical, code: TOO_MANY_IDS}
            exp_annotations: {summary: "a refuses work at one of its limits"}

  - interval: 1m
    input_series:
      - series: baton_surplus_connections_total{job="baton", instance="a"}
        values: 0x4 1+1x5
    alert_rule_test:
      - {eval_time: 4m, alertname: BatonOverloaded, exp_alerts: []}
      - eval_time: 9m
        alertname: BatonOverloaded
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: critical}
            exp_annotations: {summary: "a refuses work at one of its limits"}

  - interval: 1m
    input_series:
      - series: baton_wait_seconds_total{job="baton", instance="a", kind="sync"}
        values: 0+1x9 259+250x14
      - series: baton_waits_total{job="baton", instance="a", kind="sync"}
        values: 0+1000x24
    alert_rule_test:
      - {eval_time: 9m, alertname: BatonSlowSyncs, exp_alerts: []}
      - eval_time: 20m
        alertname: BatonSlowSyncs
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning, kind: sync}
            exp_annotations: {summary: "Commits on a wait 250ms for the disk"}

  - interval: 1m
    input_series:
      - series: baton_failed_reloads_total{job="baton", instance="a"}
        values: 0 0 1
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonReloadFailed, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonReloadFailed
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "a refused new settings, tokens or certificates"}

  - interval: 1m
    input_series:
      - series: baton_clock_steps_total{job="baton", instance="a"}
        values: 0 0 2
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonClockStepped, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonClockStepped
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "The wall clock of a has jumped"}

  - interval: 1m
    input_series:
      - series: baton_dropped_log_lines_total{job="baton", instance="a"}
        values: 0 0 40
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonLogBlocked, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonLogBlocked
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "a drops lines, because its log is not read"}

  - interval: 1m
    input_series:
      - series: baton_certificate_expiry_seconds{job="baton", instance="a"}
        values: 0 7776000 86520
    alert_rule_test:
      - {eval_time: 1m, alertname: BatonCertificateExpiring, exp_alerts: []}
      - eval_time: 2m
        alertname: BatonCertificateExpiring
        exp_alerts:
          - exp_labels: {job: baton, instance: a, severity: warning}
            exp_annotations: {summary: "A certificate of a has 1d 0h 0m 0s left"}

# docs/operations.md says what to do about each.
groups:
  - name: baton
    rules:
      - alert: BatonDown
        expr: up{job="baton"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}

      # A server that starts again at once may never be found down.
      - alert: BatonRestarting
        expr: resets(baton_uptime_seconds[15m]) >= 3
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} keeps starting again"}

      - alert: BatonStillRecovering
        expr: baton_recovering > 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has not finished loading its data"}

      - alert: BatonStorageLost
        expr: baton_storage_lost > 0
        labels: {severity: critical}
        annotations:
          summary: "The files of {{ $labels.instance }} are gone. Back it up before it stops"

      # The count also tells of a stall that fell between two scrapes.
      - alert: BatonDiskStalled
        expr: baton_disk_stall_seconds >= 5 or increase(baton_disk_stalls_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "The disk of {{ $labels.instance }} stopped answering"}

      # The second half is for what a server finds before it is first scraped.
      - alert: BatonDamagedFiles
        expr: >
          increase(baton_damaged_files_total[1h]) > 0
          or (baton_damaged_files_total > 0 and baton_uptime_seconds < 3600)
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} found damaged files, and replaced them"}

      - alert: BatonMemoryNearLimit
        expr: baton_memory_bytes / baton_max_memory_bytes > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its max-memory"

      - alert: BatonIdsNearLimit
        expr: baton_idempotency_bytes / baton_max_idempotency_bytes > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Ids on {{ $labels.instance }} take {{ $value | humanizePercentage }} of their budget"

      - alert: BatonDiskFull
        expr: baton_disk_full > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes, because its disk is full"}

      - alert: BatonBackgroundFailures
        expr: increase(baton_background_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "Checkpoints or the archive are failing on {{ $labels.instance }}"}

      # A disk that hangs gives no failure. The times suit an archive-interval of up to 5m.
      - alert: BatonArchiveStalled
        expr: >
          (baton_archive_position > 0) < baton_synced_position
          and changes(baton_archive_position[5m]) == 0
        for: 10m
        labels: {severity: critical}
        annotations: {summary: "Commits on {{ $labels.instance }} are not reaching the archive"}

      # Three times the default checkpoint-after. Commits slow down from four times.
      - alert: BatonTierLagging
        expr: baton_tier_lag_bytes > 768 * 1024 * 1024
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A restart of {{ $labels.instance }} would replay {{ $value | humanize1024 }}B"

      - alert: BatonOldSnapshot
        expr: baton_oldest_snapshot_seconds > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has kept a snapshot for {{ $value | humanizeDuration }}"

      # A rate needs two samples, and Prometheus takes one a minute by default.
      - alert: BatonLockTimeouts
        expr: rate(baton_lock_timeouts_total[2m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Waits for locks keep timing out on {{ $labels.instance }}"}

      - alert: BatonOverloaded
        expr: >
          rate(baton_errors_total{code=~"OVERLOADED|OUT_OF_MEMORY|TOO_MANY_IDS"}[2m]) > 0
          or rate(baton_surplus_connections_total[2m]) > 0
        for: 3m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses work at one of its limits"}

      - alert: BatonSlowSyncs
        expr: >
          rate(baton_wait_seconds_total{kind="sync"}[5m])
          / rate(baton_waits_total{kind="sync"}[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Commits on {{ $labels.instance }} wait {{ $value | humanizeDuration }} for the disk"

      - alert: BatonReloadFailed
        expr: increase(baton_failed_reloads_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused new settings, tokens or certificates"

      - alert: BatonClockStepped
        expr: increase(baton_clock_steps_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "The wall clock of {{ $labels.instance }} has jumped"}

      - alert: BatonLogBlocked
        expr: increase(baton_dropped_log_lines_total[15m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} drops lines, because its log is not read"}

      - alert: BatonCertificateExpiring
        expr: (baton_certificate_expiry_seconds > 0) - time() < 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "A certificate of {{ $labels.instance }} has {{ $value | humanizeDuration }} left"

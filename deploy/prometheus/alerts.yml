# docs/operations.md says what to do about each.
groups:
  - name: baton
    rules:
      - alert: BatonDown
        expr: up{job="baton"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer"}

      - alert: BatonMemoryNearLimit
        expr: baton_memory_bytes / baton_max_memory_bytes > 0.85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses {{ $value | humanizePercentage }} of its max-memory"

      - alert: BatonDiskFull
        expr: baton_disk_full > 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} refuses writes, because its disk is full"}

      - alert: BatonBackgroundFailures
        expr: increase(baton_background_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations: {summary: "Checkpoints or the archive are failing on {{ $labels.instance }}"}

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

      - alert: BatonLockTimeouts
        expr: rate(baton_lock_timeouts_total[1m]) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Waits for locks keep timing out on {{ $labels.instance }}"}

      - alert: BatonOverloaded
        expr: >
          rate(baton_errors_total{code=~"OVERLOADED|OUT_OF_MEMORY"}[1m]) > 0
          or rate(baton_surplus_connections_total[1m]) > 0
        for: 2m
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

      - alert: BatonCertificateExpiring
        expr: (baton_certificate_expiry_seconds > 0) - time() < 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has {{ $value | humanizeDuration }} left"

# For the members of a cluster, beside alerts.yml. docs/cluster.md says what to do about each.
groups:
  - name: baton-cluster
    rules:
      - alert: BatonNoLeader
        expr: baton_has_leader == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} knows no leader"}

      # Only the leader counts them. The time lets a member restart.
      - alert: BatonMemberSilent
        expr: baton_silent_members > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader {{ $labels.instance }} does not hear from {{ $value }} of its members"

      # An entry is one flush, so a few are always on their way while there are commits.
      - alert: BatonMemberLagging
        expr: baton_lag_entries > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} or a follower of it is {{ $value }} entries behind"

      # A rolling restart may change the leader once for each member, of which five are usual at most.
      - alert: BatonLeaderFlapping
        expr: increase(baton_leader_changes_total[15m]) > 6
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} keeps seeing new leaders"}

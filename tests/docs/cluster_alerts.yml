# For `promtool test rules`. Each alarm is silent at one time and fires at another. Samples are a
# minute apart, "1x4" is five ones, and "0+60x2" is 0 60 120.
rule_files: [../../deploy/prometheus/cluster-alerts.yml]
evaluation_interval: 1m

tests:
  - interval: 1m
    input_series:
      - series: baton_has_leader{instance="a"}
        values: 1 0 1 0 0
    alert_rule_test:
      - {eval_time: 3m, alertname: BatonNoLeader, exp_alerts: []}
      - eval_time: 4m
        alertname: BatonNoLeader
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations: {summary: "a knows no leader"}

  - interval: 1m
    input_series:
      - series: baton_silent_members{instance="a"}
        values: 1x2 0 1x5
    alert_rule_test:
      - {eval_time: 8m, alertname: BatonMemberSilent, exp_alerts: []}
      - eval_time: 9m
        alertname: BatonMemberSilent
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "The leader a does not hear from 1 of its members"}

  - interval: 1m
    input_series:
      - series: baton_lag_entries{instance="a"}
        values: 20x9 5000x5
    alert_rule_test:
      - {eval_time: 14m, alertname: BatonMemberLagging, exp_alerts: []}
      - eval_time: 15m
        alertname: BatonMemberLagging
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a or a follower of it is 5000 entries behind"}

  - interval: 1m
    input_series:
      - series: baton_leader_changes_total{instance="a"}
        values: 1x15 2+1x7
    alert_rule_test:
      - {eval_time: 20m, alertname: BatonLeaderFlapping, exp_alerts: []}
      - eval_time: 23m
        alertname: BatonLeaderFlapping
        exp_alerts:
          - exp_labels: {instance: a, severity: warning}
            exp_annotations: {summary: "a keeps seeing new leaders"}

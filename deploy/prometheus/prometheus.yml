# For the cluster of compose.yaml. Elsewhere, a target is a server's --http-listen address.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml
  - cluster-alerts.yml

scrape_configs:
  - job_name: baton
    static_configs:
      - targets: ["a:7421", "b:7421", "c:7421"]

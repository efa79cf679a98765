# For the cluster of compose.yaml. Elsewhere, the target is the server's --http-listen address.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: baton
    static_configs:
      - targets: ["server:7421"]

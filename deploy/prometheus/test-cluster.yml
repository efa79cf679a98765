# For the one server of compose.test.yaml.
global:
  scrape_interval: 5s
  evaluation_interval: 5s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: baton
    static_configs:
      - targets: ["server:7421"]

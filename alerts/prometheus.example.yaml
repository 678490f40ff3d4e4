# Scrapes diskprobe, evaluates its rules and sends the alerts to Alertmanager.
global:
  scrape_interval: 1m # results change once a round, which is 5m by default
  evaluation_interval: 1m

rule_files:
  - diskprobe.rules.yaml

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["127.0.0.1:9093"]

scrape_configs:
  - job_name: diskprobe # DiskprobeDown and DiskprobeAbsent look for this name
    static_configs:
      - targets: ["127.0.0.1:10390"]
    # For a daemon started with --web.config.file:
    # scheme: https
    # tls_config: {ca_file: diskprobe-ca.pem}
    # basic_auth: {username: prometheus, password_file: diskprobe-password}

# Scrapes one Berth. Write a viewer's token to berth.token beside this file.
# With several servers, list them all: a standby reports no pools, so sums stay right.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: berth
    authorization:
      credentials_file: berth.token
    static_configs:
      - targets: ["127.0.0.1:7420"]

# For Compose. Every container of the service `worker` is a target.
global:
  scrape_interval: 5s
  evaluation_interval: 15s
rule_files: [rules.yml]
scrape_configs:
  - job_name: reprise
    dns_sd_configs:
      - {names: [worker], type: A, port: 6066, refresh_interval: 10s}

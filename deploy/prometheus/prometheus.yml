global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: toprecs  # the ToprecsDown alert looks for this name
    static_configs:
      - targets: ["toprecs:9108"]

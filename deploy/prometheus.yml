global:
  # The gauges describe the last 10 s, so at this interval they miss nothing. Counters never do.
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: loopscope
    static_configs:
      - targets: ["127.0.0.1:19464"]

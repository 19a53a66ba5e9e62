# Agents serve metrics only when started with --listen, such as --listen 0.0.0.0:7421.
global:
  scrape_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: fleet-coordinator
    static_configs:
      - targets: ["coordinator.example.com:7420"]
  - job_name: fleet-agent
    static_configs:
      - targets: ["gpu-1.example.com:7421"]

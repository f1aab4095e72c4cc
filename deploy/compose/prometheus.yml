# ../prometheus/prometheus.yml, with this cluster's names and its token.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: fleetprof
    authorization: {credentials_file: /run/secrets/read}
    static_configs:
      - targets: ["query:9470"]

  - job_name: fleetprof-workers
    authorization: {credentials_file: /run/secrets/read}
    static_configs:
      - targets: ["worker1:9471", "worker2:9471"]

remote_read:
  - url: http://query:9470/api/v1/read
    authorization: {credentials_file: /run/secrets/read}
    read_recent: true
    filter_external_labels: false
    required_matchers:
      job: fleetprof-history

# prometheus --config.file=deploy/prometheus/prometheus.yml; see docs/prometheus.md.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # `serve`, or a cluster's `query`.
  - job_name: fleetprof
    # For a server with --tokens and --tls-cert; give the workers' job the same, and remote_read the last two.
    # scheme: https
    # authorization: {credentials_file: /etc/prometheus/fleetprof-read.token}
    # tls_config: {ca_file: /etc/prometheus/fleetprof-ca.pem}
    static_configs:
      - targets: ["localhost:9470"]

  # A cluster's workers, such as "10.0.0.5:9471". `serve` needs none.
  - job_name: fleetprof-workers
    static_configs:
      - targets: []

remote_read:
  - url: http://localhost:9470/api/v1/read
    # Otherwise Prometheus asks only for times that are older than its own storage.
    read_recent: true
    # fleetprof's series do not have this server's external labels.
    filter_external_labels: false
    # Only a selector with this job reads history, so no sum counts a series twice.
    required_matchers:
      job: fleetprof-history

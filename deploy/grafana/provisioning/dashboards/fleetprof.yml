apiVersion: 1
providers:
  - name: fleetprof
    folder: fleetprof
    type: file
    options:
      # Where fleet.json and pipeline.json are copied to.
      path: /var/lib/grafana/dashboards/fleetprof

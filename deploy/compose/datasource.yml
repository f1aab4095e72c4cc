apiVersion: 1
datasources:
  - name: Prometheus for fleetprof
    uid: fleetprof
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    jsonData:
      # The scrape interval, from which Grafana derives $__rate_interval.
      timeInterval: 15s

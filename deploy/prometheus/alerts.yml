# Every query service reports every device, so `max by` makes one alert of them.
groups:
  - name: fleetprof-fleet
    rules:
      # No work can have what is reserved: the driver's, or on a chip what the rest of the machine holds.
      - alert: GpuMemoryNearlyFull
        expr: |
          max by (device, gpu) (fleetprof_gpu_memory_used_bytes)
            / max by (device, gpu) ((fleetprof_gpu_memory_capacity_bytes - fleetprof_gpu_memory_reserved_bytes
                                       or fleetprof_gpu_memory_capacity_bytes) > 0) > 0.95
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} of {{ $labels.device }} is {{ $value | humanizePercentage }} full.
            Find what holds it with `fleetprof top --device {{ $labels.device }}`.

      # A start-up leaves the window before `for` has passed. Where the capacity is unknown, doubling counts as full.
      - alert: GpuMemoryClimbing
        expr: |
          max by (device, gpu) (predict_linear(fleetprof_gpu_memory_used_bytes[15m], 4 * 3600))
            > (max by (device, gpu) ((fleetprof_gpu_memory_capacity_bytes - fleetprof_gpu_memory_reserved_bytes
                                        or fleetprof_gpu_memory_capacity_bytes) > 0)
               or 2 * max by (device, gpu) (fleetprof_gpu_memory_used_bytes))
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: >-
            Memory on GPU {{ $labels.gpu }} of {{ $labels.device }} keeps climbing.
            Find the leak with `fleetprof top --rank growth --device {{ $labels.device }}`.

      # The troughs must rise, which those of a cache or a collected heap do not. A start-up ends before `for` has passed.
      - alert: ProcessMemoryLeaking
        expr: |
          max by (device, pid, process) (
            min_over_time(fleetprof_process_resident_memory_bytes{pid!=""}[15m])
              - 1.02 * min_over_time(fleetprof_process_resident_memory_bytes{pid!=""}[15m] offset 15m)) > 8 * 2^20
        for: 45m
        labels: {severity: warning}
        annotations:
          summary: >-
            The memory of {{ $labels.process }} ({{ $labels.pid }}) on {{ $labels.device }} has risen for an hour.
            See `fleetprof top --name mem.rss --rank growth --device {{ $labels.device }}`.

      - alert: GpuDown
        expr: max by (device, gpu) (fleetprof_gpu_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} of {{ $labels.device }} is lost, or its driver hangs.
            Move its work, and read the device's kernel log.

      # The count starts again when the driver is loaded, as a counter does.
      - alert: GpuEccErrors
        expr: max by (device, gpu) (increase(fleetprof_gpu_ecc_errors{kind="uncorrected"}[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            GPU {{ $labels.gpu }} of {{ $labels.device }} has new uncorrected memory errors.
            Move its work, and check what it computed.

      # device_up is absent, not 0, while lag hides a device. The second half leaves out a capture that was published
      # once, and ends the alert a day after a device is retired.
      - alert: DeviceSilent
        expr: |
          max by (device) (fleetprof_device_up) == 0
            and count_over_time((max by (device) (fleetprof_device_up) == 1)[1d:5m]) >= 3
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} has stopped sending. Check the machine, its agent and its network."

  - name: fleetprof-pipeline
    rules:
      - alert: FleetprofLagging
        expr: max(fleetprof_lagging_partitions) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} partitions are behind or have no worker, so gauges are missing.
            See `fleetprof status`, and start or add workers.

      - alert: FleetprofWorkersUnreachable
        expr: max(fleetprof_unreachable_workers) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $value }} workers do not answer, so answers are incomplete.
            Start those that `fleetprof status` names, or give them up with `fleetprof drain WORKER --forget`.

      - alert: FleetprofLogDown
        expr: fleetprof_log_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the log. Check Kafka before the agents' spools fill."

      - alert: FleetprofPartitionLosses
        expr: max by (partition) (fleetprof_partition_losses) > 0
        labels: {severity: critical}
        annotations:
          summary: >-
            Partition {{ $labels.partition }} dropped records before they were stored.
            Raise the topic's retention or add workers, then run `fleetprof acknowledge`.

      - alert: FleetprofDiskFilling
        expr: predict_linear(fleetprof_disk_free_bytes[6h], 24 * 3600) < 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The disk of {{ $labels.instance }} will be full within a day. Set --retain-mb, or add space."

      - alert: FleetprofDiskFull
        expr: fleetprof_disk_full == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} takes no data. Free space on its disk, and it goes on by itself."

      - alert: FleetprofBucketFailing
        expr: fleetprof_bucket_failing == 1 or fleetprof_bucket_upload_delay_seconds > 300
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot use its bucket, or falls behind. `fleetprof status` says why."

      - alert: FleetprofStoreDamaged
        expr: fleetprof_store_damaged == 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has a damaged file. Run `fleetprof check`."

      - alert: FleetprofSessionsDeferred
        expr: fleetprof_deferred_sessions > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.instance }} has no memory for {{ $value }} open sessions, so their gauges are missing.
            Raise --memory-mb, or add workers.

      - alert: FleetprofDecodeErrors
        expr: |
          sum by (reason) (increase(fleetprof_errors_total{
            reason=~"rejected_records|malformed_segments|segments_over_limit|unknown_plugin_segments|orphan_fragments"
          }[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: >-
            Data is not being decoded: {{ $labels.reason }}.
            Find its sender in the losses of `fleetprof sessions`, or in /api/v1/rejected.

      - alert: FleetprofSeriesOmitted
        expr: max by (kind) (fleetprof_omitted_series{kind!~"invalid|small_process"}) > 0
        for: 30m
        labels: {severity: info}
        annotations:
          summary: Scrapes leave out {{ $value }} {{ $labels.kind }} series. Raise --max-series if you need them.

      - alert: FleetprofTargetDown
        expr: up{job=~"fleetprof|fleetprof-workers"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped. Start it, or remove it from prometheus.yml."

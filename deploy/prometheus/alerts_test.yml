# promtool test rules deploy/prometheus/alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a full GPU fires once for two query services; a spike, room to spare and no capacity do not
    interval: 1m
    input_series:
      - {series: 'fleetprof_gpu_memory_used_bytes{device="full",gpu="0",instance="a"}', values: 97x20}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="full",gpu="0",instance="b"}', values: 97x20}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="full",gpu="0"}', values: 100x20}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="full",gpu="1"}', values: 94x20}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="full",gpu="1"}', values: 100x20}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="spike",gpu="0"}', values: 50x10 99x9}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="spike",gpu="0"}', values: 100x20}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="unknown",gpu="0"}', values: 97x20}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="unknown",gpu="0"}', values: 0x20}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="chip",gpu="0"}', values: 48x20}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="chip",gpu="0"}', values: 100x20}
      - {series: 'fleetprof_gpu_memory_reserved_bytes{device="chip",gpu="0"}', values: 50x20}
    alert_rule_test:
      - {eval_time: 9m, alertname: GpuMemoryNearlyFull}
      - eval_time: 15m
        alertname: GpuMemoryNearlyFull
        exp_alerts:
          - exp_labels: {device: full, gpu: "0", severity: warning}
            exp_annotations:
              summary: GPU 0 of full is 97% full. Find what holds it with `fleetprof top --device full`.
          - exp_labels: {device: chip, gpu: "0", severity: warning}
            exp_annotations:
              summary: GPU 0 of chip is 96% full. Find what holds it with `fleetprof top --device chip`.

  - name: a process that leaks fires; a start-up, a sawtooth, a slow drift and the sum of the small ones do not
    interval: 1m
    input_series:
      - {series: 'fleetprof_process_resident_memory_bytes{device="d",pid="1",process="leak"}', values: 2e8+2e6x120}
      - {series: 'fleetprof_process_resident_memory_bytes{device="d",pid="2",process="start"}', values: 0+1e8x20 2e9x100}
      - series: 'fleetprof_process_resident_memory_bytes{device="d",pid="3",process="saw"}'
        values: 1e8+1e8x11 1e8+1e8x11 1e8+1e8x11 1e8+1e8x11 1e8+1e8x11 1e8+1e8x11 1e8+1e8x11 1e8+1e8x11
      - {series: 'fleetprof_process_resident_memory_bytes{device="d",pid="4",process="drift"}', values: 4e9+2e6x120}
      - {series: 'fleetprof_process_resident_memory_bytes{device="d",process="other"}', values: 2e8+2e6x120}
    alert_rule_test:
      - {eval_time: 55m, alertname: ProcessMemoryLeaking}
      - eval_time: 70m
        alertname: ProcessMemoryLeaking
        exp_alerts:
          - exp_labels: {device: d, pid: "1", process: leak, severity: warning}
            exp_annotations:
              summary: >-
                The memory of leak (1) on d has risen for an hour.
                See `fleetprof top --name mem.rss --rank growth --device d`.

  - name: a leak fires, with or without a capacity; a start-up and a slow drift do not
    interval: 1m
    input_series:
      - {series: 'fleetprof_gpu_memory_used_bytes{device="leak",gpu="0"}', values: 200+4x60}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="leak",gpu="0"}', values: 1000x60}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="phone",gpu="0"}', values: 200+4x60}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="start",gpu="0"}', values: 0x20 400 900x38}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="start",gpu="0"}', values: 1000x60}
      - {series: 'fleetprof_gpu_memory_used_bytes{device="drift",gpu="0"}', values: 100+1x60}
      - {series: 'fleetprof_gpu_memory_capacity_bytes{device="drift",gpu="0"}', values: 1000x60}
    alert_rule_test:
      - {eval_time: 29m, alertname: GpuMemoryClimbing}
      - eval_time: 55m
        alertname: GpuMemoryClimbing
        exp_alerts:
          - exp_labels: {device: leak, gpu: "0", severity: warning}
            exp_annotations:
              summary: >-
                Memory on GPU 0 of leak keeps climbing.
                Find the leak with `fleetprof top --rank growth --device leak`.
          - exp_labels: {device: phone, gpu: "0", severity: warning}
            exp_annotations:
              summary: >-
                Memory on GPU 0 of phone keeps climbing.
                Find the leak with `fleetprof top --rank growth --device phone`.

  - name: a lost GPU and new uncorrected errors fire; a blip, old and corrected errors, and a reload do not
    interval: 1m
    input_series:
      - {series: 'fleetprof_gpu_up{device="d",gpu="0"}', values: 1x4 0x5}
      - {series: 'fleetprof_gpu_up{device="d",gpu="1"}', values: 1x8 0 0}
      - {series: 'fleetprof_gpu_ecc_errors{device="d",gpu="0",kind="uncorrected"}', values: 0x4 1x5}
      - {series: 'fleetprof_gpu_ecc_errors{device="d",gpu="1",kind="uncorrected"}', values: 7x4 0x5}
      - {series: 'fleetprof_gpu_ecc_errors{device="d",gpu="1",kind="corrected"}', values: 0+1x10}
    alert_rule_test:
      - {eval_time: 4m, alertname: GpuDown}
      - {eval_time: 4m, alertname: GpuEccErrors}
      - eval_time: 10m
        alertname: GpuDown
        exp_alerts:
          - exp_labels: {device: d, gpu: "0", severity: critical}
            exp_annotations:
              summary: GPU 0 of d is lost, or its driver hangs. Move its work, and read the device's kernel log.
      - eval_time: 10m
        alertname: GpuEccErrors
        exp_alerts:
          - exp_labels: {device: d, gpu: "0", severity: critical}
            exp_annotations:
              summary: GPU 0 of d has new uncorrected memory errors. Move its work, and check what it computed.

  - name: a silent device fires for a day; one that lag hides, and a published capture, do not
    interval: 1m
    input_series:
      - {series: 'fleetprof_device_up{device="silent"}', values: 1x20 0x1500}
      - {series: 'fleetprof_device_up{device="hidden"}', values: 1x20 stale}
      - {series: 'fleetprof_device_up{device="capture"}', values: 1 0x40}
      - {series: 'fleetprof_device_up{device="live"}', values: 1x40}
      - {series: fleetprof_lagging_partitions, values: 0x20 2x20}
    alert_rule_test:
      - {eval_time: 24m, alertname: DeviceSilent}
      - {eval_time: 24m, alertname: FleetprofLagging}
      - eval_time: 35m
        alertname: DeviceSilent
        exp_alerts:
          - exp_labels: {device: silent, severity: warning}
            exp_annotations: {summary: "silent has stopped sending. Check the machine, its agent and its network."}
      - eval_time: 35m
        alertname: FleetprofLagging
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: >-
                2 partitions are behind or have no worker, so gauges are missing.
                See `fleetprof status`, and start or add workers.
      - {eval_time: 25h, alertname: DeviceSilent}

  - name: the pipeline is quiet for ten minutes, and then fails in every way
    interval: 1m
    input_series:
      - {series: fleetprof_unreachable_workers, values: 0x8 1 1 2x40}
      - {series: 'fleetprof_log_up{instance="q"}', values: 1x9 0x40}
      - {series: 'fleetprof_partition_losses{partition="3"}', values: 0x10 1x40}
      - {series: 'fleetprof_partition_losses{partition="4"}', values: 0x50}
      - {series: 'fleetprof_errors_total{reason="malformed_segments"}', values: 5x10 6+1x40}
      - {series: 'fleetprof_errors_total{reason="empty_samples"}', values: 0+1x50}
      - {series: 'fleetprof_omitted_series{kind="process"}', values: 40x50}
      - {series: 'fleetprof_omitted_series{kind="application"}', values: 0x50}
      - {series: 'fleetprof_omitted_series{kind="small_process"}', values: 900x50}
      - {series: 'up{job="fleetprof-workers",instance="w"}', values: 1x9 0x40}
      - {series: 'up{job="node",instance="n"}', values: 0x50}
    alert_rule_test:
      - {eval_time: 10m, alertname: FleetprofWorkersUnreachable}
      - {eval_time: 10m, alertname: FleetprofLogDown}
      - {eval_time: 10m, alertname: FleetprofPartitionLosses}
      - {eval_time: 10m, alertname: FleetprofDecodeErrors}
      - {eval_time: 10m, alertname: FleetprofSeriesOmitted}
      - {eval_time: 10m, alertname: FleetprofTargetDown}
      - eval_time: 45m
        alertname: FleetprofWorkersUnreachable
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: >-
                2 workers do not answer, so answers are incomplete.
                Start those that `fleetprof status` names, or give them up with `fleetprof drain WORKER --forget`.
      - eval_time: 45m
        alertname: FleetprofLogDown
        exp_alerts:
          - exp_labels: {instance: q, severity: critical}
            exp_annotations: {summary: q cannot reach the log. Check Kafka before the agents' spools fill.}
      - eval_time: 45m
        alertname: FleetprofPartitionLosses
        exp_alerts:
          - exp_labels: {partition: "3", severity: critical}
            exp_annotations:
              summary: >-
                Partition 3 dropped records before they were stored.
                Raise the topic's retention or add workers, then run `fleetprof acknowledge`.
      - eval_time: 45m
        alertname: FleetprofDecodeErrors
        exp_alerts:
          - exp_labels: {reason: malformed_segments, severity: warning}
            exp_annotations:
              summary: >-
                Data is not being decoded: malformed_segments.
                Find its sender in the losses of `fleetprof sessions`, or in /api/v1/rejected.
      - eval_time: 45m
        alertname: FleetprofSeriesOmitted
        exp_alerts:
          - exp_labels: {kind: process, severity: info}
            exp_annotations: {summary: Scrapes leave out 40 process series. Raise --max-series if you need them.}
      - eval_time: 45m
        alertname: FleetprofTargetDown
        exp_alerts:
          - exp_labels: {job: fleetprof-workers, instance: w, severity: critical}
            exp_annotations: {summary: "w cannot be scraped. Start it, or remove it from prometheus.yml."}

  - interval: 1m
    input_series:
      - {series: 'fleetprof_disk_free_bytes{instance="filling"}', values: "1000-1x120"}
      - {series: 'fleetprof_disk_free_bytes{instance="roomy"}', values: "9000-1x120"}
      - {series: 'fleetprof_disk_full{instance="full"}', values: "1x120"}
      - {series: 'fleetprof_disk_full{instance="roomy"}', values: "0x120"}
      - {series: 'fleetprof_store_damaged{instance="worn"}', values: "0x59 1x60"}
      - {series: 'fleetprof_store_damaged{instance="roomy"}', values: "0x120"}
      - {series: 'fleetprof_bucket_failing{instance="refused"}', values: "0x59 1x60"}
      - {series: 'fleetprof_bucket_failing{instance="roomy"}', values: "0x85 1 0x33"}
      - {series: 'fleetprof_bucket_upload_delay_seconds{instance="slow"}', values: "0x59 0+60x60"}
      - {series: 'fleetprof_bucket_upload_delay_seconds{instance="roomy"}', values: "2x120"}
    alert_rule_test:
      - {eval_time: 65m, alertname: FleetprofBucketFailing}
      - eval_time: 90m
        alertname: FleetprofBucketFailing
        exp_alerts:
          - exp_labels: {instance: refused, severity: warning}
            exp_annotations: {summary: "refused cannot use its bucket, or falls behind. `fleetprof status` says why."}
          - exp_labels: {instance: slow, severity: warning}
            exp_annotations: {summary: "slow cannot use its bucket, or falls behind. `fleetprof status` says why."}
      - {eval_time: 30m, alertname: FleetprofDiskFilling}
      - {eval_time: 30s, alertname: FleetprofDiskFull}
      - {eval_time: 30m, alertname: FleetprofStoreDamaged}
      - eval_time: 90m
        alertname: FleetprofDiskFilling
        exp_alerts:
          - exp_labels: {instance: filling, severity: warning}
            exp_annotations: {summary: "The disk of filling will be full within a day. Set --retain-mb, or add space."}
      - eval_time: 90m
        alertname: FleetprofDiskFull
        exp_alerts:
          - exp_labels: {instance: full, severity: critical}
            exp_annotations: {summary: "full takes no data. Free space on its disk, and it goes on by itself."}
      - eval_time: 90m
        alertname: FleetprofStoreDamaged
        exp_alerts:
          - exp_labels: {instance: worn, severity: critical}
            exp_annotations: {summary: worn has a damaged file. Run `fleetprof check`.}

  - name: sessions that stay deferred fire; those of a burst do not
    interval: 1m
    input_series:
      - {series: 'fleetprof_deferred_sessions{instance="small"}', values: 0 40x10}
      - {series: 'fleetprof_deferred_sessions{instance="burst"}', values: 0 0 0 0 0 9 9 9 0}
    alert_rule_test:
      - {eval_time: 5m, alertname: FleetprofSessionsDeferred}
      - eval_time: 7m
        alertname: FleetprofSessionsDeferred
        exp_alerts:
          - exp_labels: {instance: small, severity: warning}
            exp_annotations:
              summary: >-
                small has no memory for 40 open sessions, so their gauges are missing.
                Raise --memory-mb, or add workers.

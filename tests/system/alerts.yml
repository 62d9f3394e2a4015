# For `promtool test rules`: each shipped alert fires for its cause, and not for what is near it.
rule_files: [../../units/cluster/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'gpureel_gpu_up{gpu="lost"}', values: 1x29 0x10}
      - {series: 'gpureel_gpu_up{gpu="back"}', values: 1x39 0}
      - {series: 'gpureel_throttled{gpu="hot", reason="thermal"}', values: 1x40}
      - {series: 'gpureel_throttled{gpu="working", reason="power"}', values: 1x40}
      - {series: 'gpureel_throttled{gpu="once", reason="thermal"}', values: 0x33 1 0x5}
      - {series: 'gpureel_busy_ratio{gpu="idle"}', values: 0x40}
      - {series: 'gpureel_busy_ratio{gpu="free"}', values: 0x40}
      - {series: 'gpureel_busy_ratio{gpu="working"}', values: 0x20 1 0x18}
      - {series: 'gpureel_session_info{gpu="idle", locked="true"}', values: 1x40}
      - {series: 'gpureel_session_info{gpu="free", locked="false"}', values: 1x40}
      - {series: 'gpureel_session_info{gpu="working", locked="true"}', values: 1x40}
      - {series: 'gpureel_driver_up{instance="upgraded"}', values: 0x40}
      - {series: 'gpureel_driver_up{instance="sound"}', values: 1x40}
      - {series: 'gpureel_up{instance="stuck"}', values: 0x40}
      - {series: 'up{instance="off", job="gpureel"}', values: 0x40}
      - {series: 'gpureel_driver_errors_total{gpu="xid48", severity="critical"}', values: 0x30 1x9}
      - {series: 'gpureel_driver_errors_total{gpu="xid63", severity="warning"}', values: 0x30 1x9}
      - {series: 'gpureel_driver_errors_total{gpu="xid31", severity="program"}', values: 0+1x40}
      - {series: 'gpureel_driver_errors_total{gpu="xid45", severity="info"}', values: 0+5000x40}
      - {series: 'gpureel_errors_uncorrected_total{gpu="ecc"}', values: 0x30 1x9}
      - {series: 'gpureel_errors_uncorrected_total{gpu="long-ago"}', values: 3x40}
      - {series: 'gpureel_errors_corrected_total{gpu="worn"}', values: 0+200x40}
      - {series: 'gpureel_errors_corrected_total{gpu="few"}', values: 0+5x40}
      - {series: 'gpureel_remap_pending{gpu="pending"}', values: 0x30 1x9}
      - {series: 'gpureel_remap_failed{gpu="failed"}', values: 1x40}
      - {series: 'gpureel_remap_rows{gpu="repaired"}', values: 4x40}
      - {series: 'gpureel_reset_needed{gpu="wedged"}', values: 0x30 1x9}
      - {series: 'gpureel_link_active{gpu="cut"}', values: 18x20 17x19}
      - {series: 'gpureel_link_active{gpu="unbridged"}', values: 0x40}
      - {series: 'gpureel_link_errors_total{gpu="noisy"}', values: 0x35 2x4}
      - {series: 'gpureel_pcie_replays_total{gpu="replaying"}', values: 0+60x40}
      - {series: 'gpureel_pcie_replays_total{gpu="few"}', values: 0+10x40}
      - {series: 'gpureel_pcie_width{gpu="narrow"}', values: 8x40}
      - {series: 'gpureel_pcie_width_max{gpu="narrow"}', values: 16x40}
      - {series: 'gpureel_busy_ratio{gpu="narrow"}', values: 1x40}
      - {series: 'gpureel_pcie_generation{gpu="slow"}', values: 3x40}
      - {series: 'gpureel_pcie_generation_max{gpu="slow"}', values: 5x40}
      - {series: 'gpureel_busy_ratio{gpu="slow"}', values: 1x40}
      - {series: 'gpureel_pcie_generation{gpu="free"}', values: 1x40}
      - {series: 'gpureel_pcie_generation_max{gpu="free"}', values: 5x40}
    promql_expr_test:
      - expr: count by (alertname, gpu, instance) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="GpuLost", gpu="lost"}', value: 1}
          - {labels: '{alertname="GpuDriverDown", instance="upgraded"}', value: 1}
          - {labels: '{alertname="GpuThrottled", gpu="hot"}', value: 1}
          - {labels: '{alertname="GpuAllocatedButIdle", gpu="idle"}', value: 1}
          - {labels: '{alertname="GpureelDown", instance="stuck"}', value: 1}
          - {labels: '{alertname="GpureelDown", instance="off"}', value: 1}
          - {labels: '{alertname="GpuDriverError", gpu="xid48"}', value: 1}
          - {labels: '{alertname="GpuDriverWarning", gpu="xid63"}', value: 1}
          - {labels: '{alertname="GpuMemoryError", gpu="ecc"}', value: 1}
          - {labels: '{alertname="GpuMemoryWearing", gpu="worn"}', value: 1}
          - {labels: '{alertname="GpuMemoryWearing", gpu="pending"}', value: 1}
          - {labels: '{alertname="GpuNeedsService", gpu="failed"}', value: 1}
          - {labels: '{alertname="GpuNeedsService", gpu="wedged"}', value: 1}
          - {labels: '{alertname="GpuLinkDown", gpu="cut"}', value: 1}
          - {labels: '{alertname="GpuLinkErrors", gpu="noisy"}', value: 1}
          - {labels: '{alertname="GpuLinkErrors", gpu="replaying"}', value: 1}
          - {labels: '{alertname="GpuPcieDegraded", gpu="narrow"}', value: 1}
          - {labels: '{alertname="GpuPcieDegraded", gpu="slow"}', value: 1}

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

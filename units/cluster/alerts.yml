groups:
  - name: gpureel
    rules:
      - alert: GpuLost
        expr: gpureel_gpu_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} cannot be read"
          description: "`gpureel doctor` and `dmesg` on that host say why."

      # Its GPUs cannot even be listed, so they have no series of their own.
      - alert: GpuDriverDown
        expr: gpureel_driver_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "The {{ $labels.vendor }} driver on {{ $labels.instance }} does not work"
          description: "`gpureel doctor` and `dmesg` on that host say why."

      # A busy GPU at its power limit is healthy, and a clock setting is someone's choice.
      - alert: GpuThrottled
        expr: avg_over_time(gpureel_throttled{reason=~"thermal|current|hardware"}[5m]) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} is slowed: {{ $labels.reason }}"
          description: "Check its cooling and power supply."

      # Only an administrator, such as Slurm's prolog, can start a locked session.
      - alert: GpuAllocatedButIdle
        expr: >
          gpureel_session_info{locked="true"}
          and on (instance, gpu) avg_over_time(gpureel_busy_ratio[5m]) < 0.02
        for: 30m
        labels:
          severity: info
        annotations:
          summary: "{{ $labels.session }} of {{ $labels.user }} leaves a GPU idle"
          description: "GPU {{ $labels.pci }} on {{ $labels.instance }} has run no work for 30 minutes."

      # Without it, the other alerts are silent.
      - alert: GpureelDown
        expr: gpureel_up == 0 or up{job="gpureel"} == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The GPUs on {{ $labels.instance }} are not being watched"
          description: "Run `systemctl status gpureeld gpureel-serve` on that host."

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

      # A program's own mistakes, and the clean-up after them, have other severities.
      - alert: GpuDriverError
        expr: increase(gpureel_driver_errors_total{severity="critical"}[1h]) > 0
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} had a critical XID error or was reset"
          description: "gpureel_driver_events_total has the code and its meaning."

      - alert: GpuDriverWarning
        expr: increase(gpureel_driver_errors_total{severity="warning"}[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} had an XID error"
          description: "gpureel_driver_events_total has the code and its meaning."

      - alert: GpuMemoryError
        expr: increase(gpureel_errors_uncorrected_total[1h]) > 0
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} had uncorrected memory errors"
          description: "Distrust its jobs' results. Reset it, and replace it if that recurs."

      - alert: GpuNeedsService
        expr: gpureel_remap_failed == 1 or gpureel_reset_needed == 1
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} needs a reset or a repair"
          description: "`gpureel doctor` on that host says which."

      - alert: GpuMemoryWearing
        expr: >
          gpureel_remap_pending == 1
          or rate(gpureel_errors_corrected_total[10m]) * 60 > 100
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} has faulty memory"
          description: "Reset it once it is free, and have it tested if that recurs."

      - alert: GpuLinkDown
        expr: gpureel_link_active < max_over_time(gpureel_link_active[1d])
        labels:
          severity: critical
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} has lost a link to other GPUs"
          description: "Reset the GPUs that share the link."

      # PCIe allows one bad bit in 10^12, which on 16 lanes of generation 5 is 31 a minute.
      - alert: GpuLinkErrors
        expr: >
          increase(gpureel_link_errors_total[10m]) > 0
          or rate(gpureel_pcie_replays_total[10m]) * 60 > 31
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} has errors on its PCIe link or its links to other GPUs"
          description: "Reseat the card, and have it serviced if that goes on."

      # An idle link slows down to save power.
      - alert: GpuPcieDegraded
        expr: >
          (gpureel_pcie_width < gpureel_pcie_width_max
          or gpureel_pcie_generation < gpureel_pcie_generation_max)
          and gpureel_busy_ratio >= 0.5
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: "GPU {{ $labels.pci }} on {{ $labels.instance }} has a slow PCIe link under load"
          description: "Reseat the card, and check its slot and riser."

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
          description: "Run `systemctl status gpureeld gpureel-serve` on that host, or under Kubernetes `kubectl describe` on its gpureel pod."

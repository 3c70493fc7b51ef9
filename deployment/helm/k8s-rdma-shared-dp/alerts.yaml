groups:
  - name: rdma-device-plugin
    rules:
      - alert: RDMAPoolNotRegistered
        expr: rdma_device_plugin_registered == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} has no stream to kubelet, so its capacity is 0."
      - alert: RDMASlotsUnhealthy
        expr: rdma_device_plugin_slots{health="unhealthy"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} has Unhealthy slots. Run explain in the plugin's pod."
      - alert: RDMAPoolEmptied
        expr: rdma_device_plugin_slots{health="healthy"} == 0 and max_over_time(rdma_device_plugin_slots{health="healthy"}[1d]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.instance }} had Healthy slots, and now has none."
      - alert: RDMAPortDown
        # An uncabled port has never been ACTIVE, and is no news.
        expr: rdma_device_plugin_port_active == 0 and max_over_time(rdma_device_plugin_port_active[1d]) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} port {{ $labels.port }} on {{ $labels.instance }} is no longer ACTIVE."
      - alert: RDMAConfigRejected
        expr: rdma_device_plugin_config_reload_success == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The config on {{ $labels.instance }} has a fault. The plugin's log gives its line."
      - alert: RDMAAllocationsRefused
        expr: increase(rdma_device_plugin_allocation_errors_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "Pods on {{ $labels.instance }} were refused {{ $labels.resource }}, and have failed."

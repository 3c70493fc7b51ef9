# Every rule needs the label "node", which the chart's PodMonitor adds. A rule keeps only
# that label of the target's, and looks back two minutes, so a restart of the plugin does not
# resolve it. A device raises one alert, however many pools have it.
groups:
  - name: rdma-device-plugin
    rules:
      - alert: RDMAPluginMissing
        # With kube-state-metrics, a node that has left the cluster raises none.
        expr: |
          group by (node) (max_over_time(rdma_device_plugin_build_info[1d]))
          unless on (node) rdma_device_plugin_build_info
          unless on (node) (group by (node) (max_over_time(kube_node_info[1d])) unless on (node) kube_node_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The RDMA plugin on {{ $labels.node }} has stopped, or cannot be scraped."
      - alert: RDMAPoolNotRegistered
        expr: group by (node) (max by (node, resource) (max_over_time(rdma_device_plugin_registered[2m])) == 0)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "A pool on {{ $labels.node }} is not connected to kubelet, so it has no slots."
      - alert: RDMAAdapterLost
        expr: group by (node, device) (max_over_time(rdma_device_plugin_device_problem{cause="lost", missed="true"}[2m]))
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} is gone from {{ $labels.node }}."
      - alert: RDMAPortDown
        # The second part is for a VF or an SF, which RDMAHealthy does not count. An uncabled port has never been ACTIVE.
        expr: |
          group by (node, device) (
            max_over_time(rdma_device_plugin_device_problem{cause="down", missed="true"}[2m])
            or (
              max by (node, device, port) (max_over_time(rdma_device_plugin_port_active[2m])) == 0
              and max by (node, device, port) (max_over_time(rdma_device_plugin_port_active[1d])) == 1
            )
          )
          unless on (node, device) max_over_time(rdma_device_plugin_device_problem{cause!="down", missed="true"}[2m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A port of {{ $labels.device }} on {{ $labels.node }} is not ACTIVE."
      - alert: RDMAPortFlapping
        # Three drops in an hour. increase() gives a little more or less than the true count. With maxFlaps, the next alert has the port.
        expr: |
          group by (node, device) (sum by (node, device, port) (increase(rdma_device_plugin_port_flaps_total[1h])) > 2.5)
          unless on (node, device) max_over_time(rdma_device_plugin_device_problem{missed="true"}[2m])
        labels: {severity: warning}
        annotations:
          summary: "A port of {{ $labels.device }} on {{ $labels.node }} keeps losing its link."
      - alert: RDMAAdapterDegraded
        expr: group by (node, device, cause) (max_over_time(rdma_device_plugin_device_problem{cause!~"down|lost", missed="true"}[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.node }} is not healthy: {{ $labels.cause }}."
      - alert: RDMAPoolEmptied
        # Only where no other alert explains it.
        expr: |
          (
            max by (node, resource) (max_over_time(rdma_device_plugin_slots{health="healthy"}[1d]) or max_over_time(rdma_device_plugin_claimable_devices[1d])) > 0
            and max by (node, resource) (max_over_time(rdma_device_plugin_slots{health="healthy"}[2m]) or max_over_time(rdma_device_plugin_claimable_devices[2m])) == 0
          )
          unless on (node, resource) max_over_time(rdma_device_plugin_device_problem{missed="true"}[2m])
          unless on (node, resource) max_over_time(rdma_device_plugin_pool_problem{cause=~"no_dra|no_cdi_spec|no_hook_dir|hook_failed|too_many_slots|no_slots|exclusive_mode"}[2m])
          unless on (node) max_over_time(rdma_device_plugin_node_problem{reason="AdapterMissing"}[2m])
          unless on (node) max_over_time(rdma_device_plugin_node_problem{condition="RDMAConfigOK", reason!~"ConfigRefused|ConfigFault"}[2m])
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.node }} had Healthy slots, and now has none."
      - alert: RDMASlotsUnhealthy
        # Only for a pool that has offered nothing so far, and where no other alert explains it. The second part is for DRA.
        expr: |
          max by (node, resource) (
            max_over_time(rdma_device_plugin_slots{health="unhealthy"}[2m]) or max_over_time(rdma_device_plugin_pool_problem{cause="too_few_devices"}[2m])
          ) > 0
          unless on (node, resource) max_over_time(rdma_device_plugin_slots{health="healthy"}[1d]) > 0
          unless on (node, resource) max_over_time(rdma_device_plugin_claimable_devices[1d]) > 0
          unless on (node, resource) max_over_time(rdma_device_plugin_device_problem{missed="true"}[2m])
          unless on (node, resource) max_over_time(rdma_device_plugin_pool_problem{cause=~"no_dra|no_cdi_spec|no_hook_dir|hook_failed|too_many_slots|no_slots|exclusive_mode"}[2m])
          unless on (node) max_over_time(rdma_device_plugin_node_problem{reason="AdapterMissing"}[2m])
          unless on (node) max_over_time(rdma_device_plugin_node_problem{condition="RDMAConfigOK", reason!~"ConfigRefused|ConfigFault"}[2m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.resource }} on {{ $labels.node }} has only Unhealthy slots."
      - alert: RDMANodeProblem
        # The reasons of RDMAHealthy that have no alert of their own.
        expr: |
          group by (node, reason) (
            max_over_time(rdma_device_plugin_node_problem{condition="RDMAHealthy", reason=~"AdapterMissing|RDMADriverMissing|CDISpecNotWritten|ExclusiveMode"}[2m])
            or (
              max_over_time(rdma_device_plugin_node_problem{condition="RDMAHealthy", reason="HookFailed"}[2m])
              and on (node) max_over_time(rdma_device_plugin_pool_problem{cause="hook_failed"}[2m])
            )
            or (
              max_over_time(rdma_device_plugin_node_problem{condition="RDMAHealthy", reason="NotServing"}[2m])
              unless on (node) min_over_time(rdma_device_plugin_registered[2m]) == 0
            )
          )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "RDMAHealthy is False on {{ $labels.node }}: {{ $labels.reason }}."
      - alert: RDMAConfigProblem
        # The reasons of RDMAConfigOK that have no alert of their own. Draining the node does not help.
        expr: |
          group by (node, reason) (
            max_over_time(rdma_device_plugin_node_problem{condition="RDMAConfigOK", reason!="NotServing"}[2m])
            or (
              max_over_time(rdma_device_plugin_node_problem{condition="RDMAConfigOK", reason="NotServing"}[2m])
              unless on (node) min_over_time(rdma_device_plugin_registered[2m]) == 0
            )
          )
          unless on (node) min_over_time(rdma_device_plugin_config_reload_success[2m]) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "RDMAConfigOK is False on {{ $labels.node }}: {{ $labels.reason }}. Do not drain."
      - alert: RDMAScanFailing
        expr: max by (node) (max_over_time(rdma_device_plugin_scan_success[2m])) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The plugin cannot read the RDMA hardware of {{ $labels.node }}."
      - alert: RDMAConfigRejected
        expr: min by (node) (min_over_time(rdma_device_plugin_config_reload_success[2m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The config file on {{ $labels.node }} is refused, or has a fault."
      - alert: RDMAAllocationsRefused
        expr: sum by (node, resource) (increase(rdma_device_plugin_allocation_errors_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The plugin could not give {{ $labels.resource }} to new pods on {{ $labels.node }}, and those pods have failed."
      - alert: RDMAStartsRefused
        # kubelet tries a container again at least once in 5 minutes, so this fires for as long as one is held.
        expr: sum by (node, resource, cause) (increase(rdma_device_plugin_start_refusals_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Containers on {{ $labels.node }} cannot restart, because their adapters of {{ $labels.resource }} have changed: {{ $labels.cause }}."
      - alert: RDMAHookFailing
        # kubelet tries a container again at least once in 5 minutes, so this fires for as long as one is held.
        expr: sum by (node, resource, cause) (increase(rdma_device_plugin_hook_failures_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The hook stops containers with {{ $labels.resource }} on {{ $labels.node }}: {{ $labels.cause }}."
      - alert: RDMAInterfaceLost
        expr: group by (node, device) (max_over_time(rdma_device_plugin_device_problem{cause="interface_lost"}[2m]))
        labels: {severity: warning}
        annotations:
          summary: "Pods on {{ $labels.node }} have lost their interface on {{ $labels.device }}."

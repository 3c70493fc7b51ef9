# Run by "make lint", with promtool. Each case also counts all alerts that fire.
rule_files: [../../deployment/helm/k8s-rdma-shared-dp/alerts.yaml]
evaluation_interval: 30s
tests:
  # One dead cable under two pools raises one alert.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_port_active{node="n1", resource="rdma/a", device="mlx5_0", port="1"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="down", missed="true"}', values: _x10 1x30}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="unhealthy"}', values: 0x9 1x30}
      - {series: 'rdma_device_plugin_port_active{node="n1", resource="rdma/b", device="mlx5_0", port="1"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/b", device="mlx5_0", cause="down", missed="true"}', values: _x10 1x30}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/b", health="healthy"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/b", health="unhealthy"}', values: 0x9 1x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAPortDown
        exp_alerts:
          - exp_labels: {node: n1, device: mlx5_0, severity: warning}
            exp_annotations: {summary: "A port of mlx5_0 on n1 is not ACTIVE."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # So does the dead port of a VF, which RDMAHealthy does not count.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_port_active{node="n1", device="mlx5_0", port="3"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_port_active{node="n1", device="mlx5_0", port="6"}', values: 1x40}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAPortDown
        exp_alerts:
          - exp_labels: {node: n1, device: mlx5_0, severity: warning}
            exp_annotations: {summary: "A port of mlx5_0 on n1 is not ACTIVE."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # An uncabled port that no rule needs raises none.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_port_active{node="n1", device="mlx5_0", port="1"}', values: 0x40}
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="down", missed="false"}', values: 1x40}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy"}', values: 1x40}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="unhealthy"}', values: 1x40}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 0}]

  # A lost adapter stays firing while the plugin restarts.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="lost", missed="true", pod="old"}', values: 1x19 stale}
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="lost", missed="true", pod="new"}', values: _x22 1x20}
    alert_rule_test:
      - eval_time: 10m30s
        alertname: RDMAAdapterLost
        exp_alerts:
          - exp_labels: {node: n1, device: mlx5_0, severity: critical}
            exp_annotations: {summary: "mlx5_0 is gone from n1."}
      - eval_time: 11m30s
        alertname: RDMAAdapterLost
        exp_alerts:
          - exp_labels: {node: n1, device: mlx5_0, severity: critical}
            exp_annotations: {summary: "mlx5_0 is gone from n1."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # A driver reload is too short for an alert.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="lost", missed="true", pod="old"}', values: 1 stale}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 3m
        exp_samples: [{labels: "{}", value: 0}]

  # A flapping port raises one alert, also while it is down.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="flapping", missed="true"}', values: _x10 1x30}
      - {series: 'rdma_device_plugin_port_active{node="n1", device="mlx5_0", port="1"}', values: 1x9 0x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAAdapterDegraded
        exp_alerts:
          - exp_labels: {node: n1, device: mlx5_0, cause: flapping, severity: warning}
            exp_annotations: {summary: "mlx5_0 on n1 is not healthy: flapping."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # Three short drops in an hour raise an alert, also across a restart of the plugin. Two do not.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_port_flaps_total{node="n1", device="mlx5_0", port="1", pod="old"}', values: 7x129 8x9 9x9 stale}
      - {series: 'rdma_device_plugin_port_flaps_total{node="n1", device="mlx5_0", port="1", pod="new"}', values: _x151 9x9 10x200}
    alert_rule_test:
      - {eval_time: 78m, alertname: RDMAPortFlapping}
      - eval_time: 85m
        alertname: RDMAPortFlapping
        exp_alerts:
          - exp_labels: {node: n1, device: mlx5_0, severity: warning}
            exp_annotations: {summary: "A port of mlx5_0 on n1 keeps losing its link."}
      - {eval_time: 145m, alertname: RDMAPortFlapping}

  # What a node has never had raises only the alert for the config.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy"}', values: 0x40}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="unhealthy"}', values: 5x40}
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="down", missed="false"}', values: 1x40}
      - {series: 'rdma_device_plugin_node_problem{node="n1", condition="RDMAConfigOK", reason="LinkDown"}', values: 1x40}
      - {series: 'rdma_device_plugin_node_problem{node="n2", condition="RDMAConfigOK", reason="CDISpecNotWritten"}', values: 1x40}
      - {series: 'rdma_device_plugin_node_problem{node="n3", condition="RDMAConfigOK", reason="NotServing"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="RDMAConfigProblem"}', value: 3}]

  # A VF that is gone raises none.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_9", cause="lost", missed="false"}', values: 1x40}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 0}]

  # A plugin that stops is reported.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_build_info{node="n1"}', values: 1x9 stale}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAPluginMissing
        exp_alerts:
          - exp_labels: {node: n1, severity: critical}
            exp_annotations: {summary: "The RDMA plugin on n1 has stopped, or cannot be scraped."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # It is not reported if its node has left the cluster.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_build_info{node="n1"}', values: 1x9 stale}
      - {series: 'kube_node_info{node="n1"}', values: 1x9 stale}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 0}]

  # Two pools without a stream raise one alert.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_registered{node="n1", resource="rdma/a"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_registered{node="n1", resource="rdma/b"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_node_problem{node="n1", condition="RDMAHealthy", reason="NotServing"}', values: _x10 1x30}
      - {series: 'rdma_device_plugin_node_problem{node="n1", condition="RDMAConfigOK", reason="NotServing"}', values: _x10 1x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAPoolNotRegistered
        exp_alerts:
          - exp_labels: {node: n1, severity: critical}
            exp_annotations: {summary: "A pool on n1 is not connected to kubelet, so it has no slots."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # An emptied pool is remembered from an earlier pod.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy", pod="old"}', values: 5x9 stale}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy", pod="new"}', values: _x10 0x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAPoolEmptied
        exp_alerts:
          - exp_labels: {node: n1, resource: rdma/a, severity: critical}
            exp_annotations: {summary: "rdma/a on n1 had Healthy slots, and now has none."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # A pool that never had a Healthy slot.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy"}', values: 0x40}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="unhealthy"}', values: 5x40}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMASlotsUnhealthy
        exp_alerts:
          - exp_labels: {node: n1, resource: rdma/a, severity: warning}
            exp_annotations: {summary: "rdma/a on n1 has only Unhealthy slots."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # Scans fail.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_scan_success{node="n1"}', values: 1x9 0x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAScanFailing
        exp_alerts:
          - exp_labels: {node: n1, severity: critical}
            exp_annotations: {summary: "The plugin cannot read the RDMA hardware of n1."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # An edit is refused.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_config_reload_success{node="n1"}', values: 1x9 0x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAConfigRejected
        exp_alerts:
          - exp_labels: {node: n1, severity: warning}
            exp_annotations: {summary: "The config file on n1 is refused, or has a fault."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # An allocation is refused.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_allocation_errors_total{node="n1", resource="rdma/a"}', values: 0x9 1x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAAllocationsRefused
        exp_alerts:
          - exp_labels: {node: n1, resource: rdma/a, severity: warning}
            exp_annotations: {summary: "The plugin could not give rdma/a to new pods on n1, and those pods have failed."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # A pool that cannot be served raises one alert, with the cause.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_pool_problem{node="n1", resource="rdma/a", cause="no_dra"}', values: _x10 1x30}
      - {series: 'rdma_device_plugin_claimable_devices{node="n1", resource="rdma/a"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_node_problem{node="n1", condition="RDMAConfigOK", reason="DRANotAvailable"}', values: _x10 1x30}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAConfigProblem
        exp_alerts:
          - exp_labels: {node: n1, reason: DRANotAvailable, severity: critical}
            exp_annotations: {summary: "RDMAConfigOK is False on n1: DRANotAvailable. Do not drain."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # An adapter that did not come back from a reboot raises one alert.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy"}', values: 8x9 0x30}
      - {series: 'rdma_device_plugin_node_problem{node="n1", condition="RDMAHealthy", reason="AdapterMissing"}', values: _x10 1x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="RDMANodeProblem"}', value: 1}]

  # kubelet has lost the DRA driver.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_claimable_devices{node="n1", resource="rdma/a"}', values: 1x40}
      - {series: 'rdma_device_plugin_node_problem{node="n1", condition="RDMAHealthy", reason="NotServing"}', values: _x10 1x30}
      - {series: 'rdma_device_plugin_registered{node="n1", resource="rdma/a"}', values: 1x40}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMANodeProblem
        exp_alerts:
          - exp_labels: {node: n1, reason: NotServing, severity: critical}
            exp_annotations: {summary: "RDMAHealthy is False on n1: NotServing."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # A pool for DRA alone is emptied. One that has only moved to DRA is not.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_claimable_devices{node="n1", resource="rdma/a"}', values: 1x9 0x30}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/b", health="healthy"}', values: 5x9 0x30}
      - {series: 'rdma_device_plugin_claimable_devices{node="n1", resource="rdma/b"}', values: 1x40}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAPoolEmptied
        exp_alerts:
          - exp_labels: {node: n1, resource: rdma/a, severity: critical}
            exp_annotations: {summary: "rdma/a on n1 had Healthy slots, and now has none."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # A pool for DRA alone has never had enough devices.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_claimable_devices{node="n1", resource="rdma/a"}', values: 0x40}
      - {series: 'rdma_device_plugin_pool_problem{node="n1", resource="rdma/a", cause="too_few_devices"}', values: 1x40}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMASlotsUnhealthy
        exp_alerts:
          - exp_labels: {node: n1, resource: rdma/a, severity: warning}
            exp_annotations: {summary: "rdma/a on n1 has only Unhealthy slots."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

  # A container that the start check holds raises one alert, which ends after the pod is deleted.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_start_refusals_total{node="n1", resource="rdma/a", cause="list"}', values: 0x9 1x9 2x60}
      - {series: 'rdma_device_plugin_start_refusals_total{node="n1", resource="rdma/a", cause="device_file"}', values: 0x80}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAStartsRefused
        exp_alerts:
          - exp_labels: {node: n1, resource: rdma/a, cause: list, severity: warning}
            exp_annotations: {summary: "Containers on n1 cannot restart, because their adapters of rdma/a have changed: list."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 30m
        exp_samples: [{labels: "{}", value: 0}]

  # A runtime has lost the right to raise limits. One alert tells of the container, and one of the node.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_hook_failures_total{node="n1", resource="rdma/a", cause="limit_refused"}', values: 0x9 1x40}
      - {series: 'rdma_device_plugin_slots{node="n1", resource="rdma/a", health="healthy"}', values: 8x9 0x40}
      - {series: 'rdma_device_plugin_pool_problem{node="n1", resource="rdma/a", cause="hook_failed"}', values: _x10 1x40}
      - {series: 'rdma_device_plugin_node_problem{node="n1", condition="RDMAHealthy", reason="HookFailed"}', values: _x10 1x40}
    alert_rule_test:
      - eval_time: 14m
        alertname: RDMAHookFailing
        exp_alerts:
          - exp_labels: {node: n1, resource: rdma/a, cause: limit_refused, severity: warning}
            exp_annotations: {summary: "The hook stops containers with rdma/a on n1: limit_refused."}
      - eval_time: 14m
        alertname: RDMANodeProblem
        exp_alerts:
          - exp_labels: {node: n1, reason: HookFailed, severity: critical}
            exp_annotations: {summary: "RDMAHealthy is False on n1: HookFailed."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 14m
        exp_samples: [{labels: "{}", value: 2}]

  # A VLAN was made again under two pools.
  - interval: 30s
    input_series:
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/a", device="mlx5_0", cause="interface_lost", missed="false"}', values: 1x40}
      - {series: 'rdma_device_plugin_device_problem{node="n1", resource="rdma/b", device="mlx5_0", cause="interface_lost", missed="false"}', values: 1x40}
    alert_rule_test:
      - eval_time: 15m
        alertname: RDMAInterfaceLost
        exp_alerts:
          - exp_labels: {node: n1, device: mlx5_0, severity: warning}
            exp_annotations: {summary: "Pods on n1 have lost their interface on mlx5_0."}
    promql_expr_test:
      - expr: count(ALERTS{alertstate="firing"}) or vector(0)
        eval_time: 15m
        exp_samples: [{labels: "{}", value: 1}]

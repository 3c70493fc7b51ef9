image:
  # No image is published: build one with "make image", and name it here.
  repository: localhost/k8s-rdma-shared-dp
  # Empty for the chart's appVersion.
  tag: ""
  # Such as sha256:..., which wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
# In place of the chart's name, and of the objects' whole name. Set them at installation, and keep them.
nameOverride: ""
fullnameOverride: ""
# For each object and pod.
commonLabels: {}

# The plugin's config. A change reloads, and does not roll the pods.
config:
  configList:
    - resourceName: ib
      rdmaHcaMax: 1000
      selectors: {linkTypes: [infiniband], kinds: [pf, software]}
      health: {minActiveDevices: 1, gracePeriodSeconds: 10}
    - resourceName: roce
      rdmaHcaMax: 63
      selectors: {linkTypes: [ether], kinds: [pf, software]}
      # Keeps the adapter with the node's default route out. Remove it if that adapter is also for RDMA.
      withholdUplink: true
      health: {minActiveDevices: 1, gracePeriodSeconds: 10}
# A ConfigMap with the key config.json, to use in place of config.
existingConfigMap: ""

rbac:
  # Whether the plugin may read node labels, which a pool's nodeSelector needs.
  # "auto" looks at config. The first nodeSelector then rolls the pods once, to
  # give them a token; true avoids that, and is the choice for existingConfigMap.
  create: auto

# Keep the Node conditions RDMAHealthy and RDMAConfigOK, and record Events on the Node.
# With metrics.podResources, a pod also gets Events about its own adapters.
reportToNode: false
dra:
  # Serve the pools that have "apis: [dra]" through Dynamic Resource Allocation.
  enabled: false
  # Create a DeviceClass for each such pool in config.
  classes: true
# With reportToNode or dra, hold each pod to its own Node. This needs Kubernetes 1.30.
admissionPolicy: true
serviceAccount:
  # An account of your own. If empty, the chart creates one, to which you can bind an SCC.
  name: ""

# kubelet's --root-dir.
kubeletRootDir: /var/lib/kubelet
# auto, watcher or legacy.
registration: auto
# Give devices through CDI. The runtime must support it, as containerd 2 does.
cdi: false
hook:
  # Mount the folders that a pool with memlock or networks needs. The runtime must support CDI.
  # "auto" looks at config. The first such pool then rolls the pods once; true avoids that, and is the choice for existingConfigMap.
  enabled: auto
  # The host's folder for the hook's program. It must allow programs to run, so set it if /var is mounted with noexec.
  # Empty for a folder below kubeletRootDir. The plugin's pod can write to it, so use it for nothing else.
  dir: ""
# Add NET_ADMIN, so that the links of pooled devices can be set up.
linkUp: false
logLevel: info
logFormat: text

metrics:
  # Metrics are served without authentication.
  enabled: false
  # "nodeIP" for the node's main address, an IP address, or "" for every address.
  address: nodeIP
  port: 9845
  # Learn which pod holds which device. With metrics, whoever can reach the port then sees the names of all such pods.
  podResources: false
  # These two need the Prometheus Operator.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
    # Each runbook_url is this page, and the alert's name as its anchor. Empty for none.
    runbookBase: https://github.com/k8srdmashareddp/k8s-rdma-shared-dp/blob/main/docs/runbooks.md
    # Changes to the rules in alerts.yaml, by name, such as
    # {RDMAPortDown: {for: 15m, labels: {severity: info}}, RDMAPluginMissing: {enabled: false}}
    rules: {}
  # A ConfigMap for Grafana's sidecar. Without labels it has grafana_dashboard: "1".
  dashboard:
    enabled: false
    labels: {}

# For RDMA nodes alone, add Node Feature Discovery's
# feature.node.kubernetes.io/rdma.available: "true"
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
podAnnotations: {}
podLabels: {}
extraArgs: []
extraEnv: []
# Merged into the container's own. With SELinux, set
# seLinuxOptions: {type: container_device_plugin_t}
securityContext: {}
# Merged into each probe's settings, such as {periodSeconds: 30} or {enabled: false}.
# An upgrade waits for the startup probe. Each run of a probe starts a process.
probes:
  startup: {}
  readiness: {}
  liveness: {}
# With maxSurge, Kubernetes can leave an upgrade waiting past this time, until the DaemonSet or a pod next changes.
minReadySeconds: 0
resources:
  requests:
    cpu: 10m
    memory: 48Mi
# The new pod registers before the old one stops.
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0

image:
  # No image is published. Build one with "make image", push it, and write its name here.
  repository: localhost/k8s-rdma-shared-dp
  # If the tag is empty, the chart's appVersion is used.
  tag: ""
  # A digest such as sha256:... If you set it, the tag is ignored.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
# nameOverride replaces the chart's name in the names and labels of the objects.
# fullnameOverride replaces the whole name of the objects. Do not change either value after the installation.
nameOverride: ""
fullnameOverride: ""
# Labels to add to all objects and pods of the chart.
commonLabels: {}

# The plugin's config, which defines the pools. See docs/pools.md. Your own configList replaces both pools below.
# The plugin applies a change without a restart. Only the first memlock, networks or nodeSelector replaces the plugin's pods.
config:
  configList:
    - resourceName: ib
      rdmaHcaMax: 1000
      selectors: {linkTypes: [infiniband], kinds: [pf, software]}
      health: {minActiveDevices: 1, gracePeriodSeconds: 10}
    - resourceName: roce
      rdmaHcaMax: 63
      selectors: {linkTypes: [ether], kinds: [pf, software]}
      # Leave out the adapter that has the node's default route. Remove this key if pods need that adapter for RDMA.
      withholdUplink: true
      health: {minActiveDevices: 1, gracePeriodSeconds: 10}
# The name of your own ConfigMap, with the config in its key config.json. If you set it, the value config is ignored.
existingConfigMap: ""

rbac:
  # Let the plugin read Nodes. A pool with a nodeSelector needs that right. Write true, false or auto.
  # With auto, the chart adds the right when a pool in config has a nodeSelector, and that edit replaces the plugin's pods.
  # The chart cannot read an existingConfigMap, so write true if that ConfigMap has a nodeSelector.
  create: auto

# Set the conditions RDMAHealthy and RDMAConfigOK on each Node, and record Events on the Node.
# If you also set metrics.podResources, each pod gets Events about its own adapters.
reportToNode: false
dra:
  # Serve the pools that have "apis: [dra]" through Dynamic Resource Allocation.
  enabled: false
  # Create a DeviceClass for each of those pools that is in the value config.
  classes: true
# With reportToNode or dra.enabled, add admission policies. They let each pod of the plugin change only its own Node.
# Before Kubernetes 1.30, the chart adds no policy.
admissionPolicy: true
serviceAccount:
  # The name of your own ServiceAccount. If the name is empty, the chart creates an account. On OpenShift, bind an SCC to it.
  name: ""

# The folder that kubelet has as its --root-dir.
kubeletRootDir: /var/lib/kubelet
# How the plugin registers with kubelet: auto, watcher or legacy. Keep auto, which upgrades need.
registration: auto
# Give device files to containers through CDI, so that containers can restart after a driver reload.
# The container runtime must support CDI, as containerd 2 does. Otherwise pods get no adapters.
cdi: false
hook:
  # Mount the folders that a pool with memlock or networks needs. Write true, false or auto. The runtime must support CDI.
  # With auto, the chart adds the mounts when a pool in config has one of those keys, and that edit replaces the plugin's pods.
  # The chart cannot read an existingConfigMap, so write true if that ConfigMap has memlock or networks.
  enabled: auto
  # The node's folder for the hook's program. If this value is empty, the chart uses a folder below kubeletRootDir.
  # Set another folder if /var is mounted with noexec. The plugin's pod can write to the folder, so use it for nothing else.
  dir: ""
# Give the plugin the capability NET_ADMIN, so that it can set the links of its adapters up.
linkUp: false
# debug, info, warn or error.
logLevel: info
# text or json.
logFormat: text

metrics:
  # Serve Prometheus metrics, without authentication.
  enabled: false
  # The address for the metrics. Write nodeIP for the node's main address, "" for all of its addresses, or one IP address.
  address: nodeIP
  port: 9845
  # Ask kubelet which pod holds which adapter. Events on pods need this, and so do the metrics about pods.
  # This value works only together with reportToNode or metrics.enabled.
  # With metrics.enabled, anyone who can reach the port can then see the names of those pods.
  podResources: false
  # podMonitor and alerts need the Prometheus Operator.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
    enabled: false
    labels: {}
    # The page with the runbooks. Each alert links to its own section of this page. If the value is empty, alerts have no link.
    runbookBase: https://github.com/k8srdmashareddp/k8s-rdma-shared-dp/blob/main/docs/runbooks.md
    # Change or turn off the alerts of alerts.yaml, by their names. For example:
    # {RDMAPortDown: {for: 15m, labels: {severity: info}}, RDMAPluginMissing: {enabled: false}}
    rules: {}
  # Create a ConfigMap with a dashboard, for Grafana's sidecar. If labels is empty, the ConfigMap gets grafana_dashboard: "1".
  dashboard:
    enabled: false
    labels: {}

# The nodes on which the plugin runs. To run it only on nodes with RDMA, add this label of Node Feature Discovery:
# feature.node.kubernetes.io/rdma.available: "true"
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
tolerations:
  - operator: Exists
priorityClassName: system-node-critical
podAnnotations: {}
podLabels: {}
# More flags and environment variables for the plugin. See docs/reference/commands.md.
extraArgs: []
extraEnv: []
# The chart adds these settings to the container's securityContext. With SELinux, set this:
# seLinuxOptions: {type: container_device_plugin_t}
securityContext: {}
# Change the settings of a probe, such as {periodSeconds: 30}, or turn it off with {enabled: false}.
# An upgrade waits for the startup probe. Each run of a probe starts a process, so short periods cost CPU.
probes:
  startup: {}
  readiness: {}
  liveness: {}
# How long a new pod must be ready before the old pod stops. Keep 0. A higher value can make an upgrade hang,
# until something changes the DaemonSet or one of its pods.
minReadySeconds: 0
resources:
  requests:
    cpu: 10m
    memory: 48Mi
# In an upgrade, the new pod starts first. The old pod stops only when the new pod is ready.
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxSurge: 1
    maxUnavailable: 0

image:
  # No image is published: build one with "make image", and name it here.
  repository: localhost/k8s-rdma-shared-dp
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The plugin's config. A change reloads, and does not roll the pods.
config:
  configList:
    - resourceName: ib
      rdmaHcaMax: 1000
      selectors: {linkTypes: [infiniband], kinds: [pf, software]}
      health: {minActiveDevices: 1, gracePeriodSeconds: 10}
      deviceFiles: [uverbs, rdma_cm, umad, ucm]
    - resourceName: roce
      rdmaHcaMax: 63
      selectors: {linkTypes: [ether], kinds: [pf, software]}
      health: {minActiveDevices: 1, gracePeriodSeconds: 10}
      deviceFiles: [uverbs, rdma_cm, umad, ucm]
# A ConfigMap with the key config.json, to use in place of config.
existingConfigMap: ""

rbac:
  # Whether the plugin may read node labels, which a pool's nodeSelector needs.
  # "auto" looks at config. The first nodeSelector then rolls the pods once, to
  # give them a token; true avoids that, and is the choice for existingConfigMap.
  create: auto

# kubelet's --root-dir.
kubeletRootDir: /var/lib/kubelet
# auto, watcher or legacy.
registration: auto
# Give devices through CDI. The runtime must support it, as containerd 2 does.
cdi: false
# Add NET_ADMIN, so that the links of pooled devices can be set up.
linkUp: false
logLevel: info
logFormat: text

metrics:
  # Metrics are served without authentication, on every address of the node.
  enabled: false
  port: 9845
  # Mount kubelet's pod-resources API, to tell which pod holds which device.
  podResources: true
  # These two need the Prometheus Operator.
  podMonitor:
    enabled: false
    interval: 30s
    labels: {}
  alerts:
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

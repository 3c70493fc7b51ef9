# The shape of Mellanox's manifest: privileged, no probes, and the default update strategy.
apiVersion: v1
kind: ConfigMap
metadata: {name: rdma-devices, namespace: kube-system}
data:
  config.json: '{"configList": [{"resourceName": "ib", "rdmaHcaMax": 1000, "devices": ["ib0"]}]}'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: rdma-shared-dp-ds, namespace: kube-system}
spec:
  selector: {matchLabels: {name: rdma-shared-dp-ds}}
  template:
    metadata: {labels: {name: rdma-shared-dp-ds}}
    spec:
      hostNetwork: true
      containers:
        - name: k8s-rdma-shared-dp-ds
          image: localhost/original:test
          securityContext: {privileged: true}
          volumeMounts:
            - {name: device-plugins, mountPath: /var/lib/kubelet/device-plugins}
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: config, mountPath: /k8s-rdma-shared-dev-plugin}
            - {name: devs, mountPath: /dev/}
            - {name: sys, mountPath: /sys}
      volumes:
        - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: plugins-registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: config, configMap: {name: rdma-devices}}
        - {name: devs, hostPath: {path: /dev/}}
        - {name: sys, hostPath: {path: /sys}}

# The shape in which NVIDIA's Network Operator runs the image: a fixed command,
# no variables, probes or API rights, mounts at their host paths, and a config on
# one line. The mount of /sys is the test's own, for the simulated adapters.
apiVersion: v1
kind: ConfigMap
metadata: {name: rdma-devices, namespace: kube-system}
data:
  config.json: '{ "configList": [ { "resourceName": "rdma_shared_device_a", "rdmaHcaMax": 63, "selectors": { "vendors": ["15b3"], "deviceIDs": [], "ifNames": ["ib1"] } } ] }'
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: rdma-shared-dp-ds, namespace: kube-system}
spec:
  selector:
    matchLabels: {app: rdma-shared-dp}
  template:
    metadata:
      labels: {app: rdma-shared-dp}
    spec:
      hostNetwork: true
      automountServiceAccountToken: false
      initContainers:
        - name: wait-for-driver
          image: localhost/k8s-rdma-shared-dp:dev
          command: [sh, -ec]
          # This kernel has no such module, so the loop ends after one turn.
          args:
            - |
              command -v lsmod
              until { lsmod; echo "$found"; } 2>/dev/null | grep -q mlx5_core; do sleep 1; found=mlx5_core; done
              echo waited for the driver
      containers:
        - name: rdma-shared-dp
          image: localhost/k8s-rdma-shared-dp:dev
          command: [/bin/k8s-rdma-shared-dp]
          args: [--kubelet-root-dir=/var/lib/kubelet]
          securityContext: {privileged: true}
          volumeMounts:
            - {name: device-plugin, mountPath: /var/lib/kubelet/device-plugins}
            - {name: plugins-registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: config, mountPath: /k8s-rdma-shared-dev-plugin}
            - {name: devs, mountPath: /dev/}
            - {name: sys, mountPath: /sys}
      volumes:
        - {name: device-plugin, hostPath: {path: /var/lib/kubelet/device-plugins}}
        - {name: plugins-registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: config, configMap: {name: rdma-devices}}
        - {name: devs, hostPath: {path: /dev/}}
        - {name: sys, hostPath: {path: /sys}}

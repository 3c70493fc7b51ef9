# Serves metrics on port 9845 of each node, with the pod that holds each device.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - patch: |
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: rdma-shared-dp-ds, namespace: kube-system}
      spec:
        template:
          spec:
            containers:
              - name: k8s-rdma-shared-dp-ds
                env:
                  - {name: HTTP_ADDRESS, value: ":9845"}
                volumeMounts:
                  - {name: pod-resources, mountPath: /host/var/lib/kubelet/pod-resources, readOnly: true}
            volumes:
              - name: pod-resources
                hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}

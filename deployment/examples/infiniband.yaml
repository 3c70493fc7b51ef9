# InfiniBand with an IPoIB interface in the pod. It needs Multus, ipoib-cni and whereabouts.
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: ipoib
spec:
  config: |
    {"cniVersion": "0.3.1", "type": "ipoib", "master": "ib0",
     "ipam": {"type": "whereabouts", "range": "192.168.10.0/24"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: infiniband-job
  annotations:
    k8s.v1.cni.cncf.io/networks: ipoib
spec:
  initContainers:
    - name: check
      image: localhost/k8s-rdma-shared-dp:dev
      args: [check]
      securityContext:
        capabilities:
          add: [IPC_LOCK]
      resources:
        limits:
          rdma/ib: 1
  containers:
    - name: main
      image: example.com/your-job:1
      securityContext:
        capabilities:
          add: [IPC_LOCK]
      resources:
        limits:
          rdma/ib: 1

# RoCE with a macvlan on the adapter, which gives the pod its GID. It needs Multus and whereabouts.
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: roce
spec:
  config: |
    {"cniVersion": "0.3.1", "type": "macvlan", "master": "ens1f0np0",
     "ipam": {"type": "whereabouts", "range": "192.168.20.0/24"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: roce-job
  annotations:
    k8s.v1.cni.cncf.io/networks: roce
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
          rdma/roce: 1
  containers:
    - name: main
      image: example.com/your-job:1
      securityContext:
        capabilities:
          add: [IPC_LOCK]
      resources:
        limits:
          rdma/roce: 1

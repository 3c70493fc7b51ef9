# A pod with an IPoIB address, for programs that connect by IP address through rdma_cm. This example has not run.
#
# It needs Multus, whereabouts and ipoib-cni. Each node needs the module ib_ipoib, and the interface ib0 must be up.
# The plugin's configList needs this pool:
#
#   {"resourceName": "ib", "rdmaHcaMax": 63, "memlock": "64Gi", "selectors": {"ifNames": ["ib0"]}}
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: ipoib0
spec:
  config: |
    {"cniVersion": "0.3.1", "name": "ipoib0", "type": "ipoib", "master": "ib0",
     "ipam": {"type": "whereabouts", "range": "192.168.30.0/24"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: ipoib-example
  annotations:
    k8s.v1.cni.cncf.io/networks: ipoib0
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: example.com/your-job:1
      command: [/run/rdma/k8s-rdma-shared-dp, exec, --]
      args: [your-program]
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources:
        limits: {rdma/ib: 1}

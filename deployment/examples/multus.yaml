# A pod with two RoCE rails, where a pool's networks cannot serve. A macvlan on each rail gives the pod its GIDs.
# It needs Multus, whereabouts, and these pools in the plugin's configList:
#
#   {"resourceName": "rail0", "rdmaHcaMax": 63, "memlock": "64Gi", "selectors": {"ifNames": ["ens1f0np0"]}},
#   {"resourceName": "rail1", "rdmaHcaMax": 63, "memlock": "64Gi", "selectors": {"ifNames": ["ens2f0np0"]}}
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: rail0
spec:
  config: |
    {"cniVersion": "0.3.1", "type": "macvlan", "master": "ens1f0np0",
     "ipam": {"type": "whereabouts", "range": "192.168.20.0/24"}}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: rail1
spec:
  config: |
    {"cniVersion": "0.3.1", "type": "macvlan", "master": "ens2f0np0",
     "ipam": {"type": "whereabouts", "range": "192.168.21.0/24"}}
---
apiVersion: v1
kind: Pod
metadata:
  name: multus-example
  annotations:
    k8s.v1.cni.cncf.io/networks: rail0,rail1
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: localhost/k8s-rdma-shared-dp:dev
      command: [sh, -c, 'ip -4 address && ls /dev/infiniband']
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources:
        limits: {memory: 64Mi, rdma/rail0: 1, rdma/rail1: 1}

# A pod with two RoCE rails, for fabrics on which the pool's key networks does not work. A macvlan on each rail gives the pod its GIDs.
#
# Each rail has a route to the rest of the fabric, 192.168.0.0/16, through its gateway. The plugin sbr moves that route into
# a table for the pod's address on the rail. So a program that uses rdma_cm must name its source address. NCCL and UCX do.
# With a subnet for each leaf, each leaf needs definitions of its own.
#
# It needs Multus, whereabouts, the CNI plugins macvlan and sbr, and these pools in the plugin's configList:
#
#   {"resourceName": "rail0", "rdmaHcaMax": 63, "memlock": "64Gi", "selectors": {"ifNames": ["ens1f0np0"]}},
#   {"resourceName": "rail1", "rdmaHcaMax": 63, "memlock": "64Gi", "selectors": {"ifNames": ["ens2f0np0"]}}
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: rail0
spec:
  config: |
    {"cniVersion": "0.3.1", "name": "rail0", "plugins": [
      {"type": "macvlan", "master": "ens1f0np0", "ipam": {
        "type": "whereabouts", "range": "192.168.20.0/24", "range_end": "192.168.20.199",
        "gateway": "192.168.20.254", "routes": [{"dst": "192.168.0.0/16"}]}},
      {"type": "sbr"}]}
---
apiVersion: k8s.cni.cncf.io/v1
kind: NetworkAttachmentDefinition
metadata:
  name: rail1
spec:
  config: |
    {"cniVersion": "0.3.1", "name": "rail1", "plugins": [
      {"type": "macvlan", "master": "ens2f0np0", "ipam": {
        "type": "whereabouts", "range": "192.168.21.0/24", "range_end": "192.168.21.199",
        "gateway": "192.168.21.254", "routes": [{"dst": "192.168.0.0/16"}]}},
      {"type": "sbr"}]}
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
      command: [sh, -c, 'ip -4 address && ip -4 route show table 100 && ip -4 route show table 101 && ls /dev/infiniband']
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources:
        limits: {memory: 64Mi, rdma/rail0: 1, rdma/rail1: 1}

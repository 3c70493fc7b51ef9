# A pod in the node's network. It uses the node's own addresses on the adapters, so its pool needs no "networks".
# The pool needs "memlock": "64Gi". The namespace needs the Pod Security level "privileged", because of hostNetwork.
apiVersion: v1
kind: Pod
metadata:
  name: host-network-example
spec:
  hostNetwork: true
  # Without this line, a pod with hostNetwork cannot look up the cluster's Services.
  dnsPolicy: ClusterFirstWithHostNet
  restartPolicy: Never
  containers:
    - name: main
      image: example.com/your-job:1
      command: [/run/rdma/k8s-rdma-shared-dp, exec, --preset, nccl, --]
      args: [your-program]
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources:
        limits: {rdma/roce: 1}

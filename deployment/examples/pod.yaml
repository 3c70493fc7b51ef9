# The least that a pod needs: one slot. It lists what it was given.
apiVersion: v1
kind: Pod
metadata:
  name: rdma-example
spec:
  restartPolicy: Never
  containers:
    - name: main
      image: localhost/k8s-rdma-shared-dp:dev
      command: [sh, -c, 'echo "$RDMA_DEVICES_RDMA_IB" && ls /dev/infiniband']
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources:
        limits:
          rdma/ib: 1

# An NCCL job on two nodes with two RoCE rails. It needs this pool in the plugin's configList:
#
#   {"resourceName": "roce", "rdmaHcaMax": 63, "selectors": {"ifNames": ["ens1f0np0", "ens2f0np0"]}, "memlock": "64Gi", "networks": [
#     {"hostSubnet": "192.168.20.0/24", "podSubnet": "10.20.0.0/16"},
#     {"hostSubnet": "192.168.21.0/24", "podSubnet": "10.21.0.0/16"}]}
apiVersion: v1
kind: Service
metadata:
  name: roce-job
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {job-name: roce-job}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: roce-job
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      subdomain: roce-job
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/your-job:1
          command: [/run/rdma/k8s-rdma-shared-dp, exec, --preset, nccl, --expect-devices, "2", --]
          args: [torchrun, --nnodes=2, --nproc-per-node=8, --node-rank=$(RANK_OF_NODE), --master-addr=roce-job-0.roce-job, train.py]
          env:
            - name: RANK_OF_NODE
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
          securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
          resources:
            limits: {nvidia.com/gpu: 8, memory: 512Gi, rdma/roce: 1}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory}

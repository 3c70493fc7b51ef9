# An NCCL job on two nodes with InfiniBand. Each pod gets all of rdma/ib, and stops with
# the reason unless 8 adapters work.
# The pool needs "memlock": "64Gi", which also gives the pod the program in /run/rdma.
apiVersion: v1
kind: Service
metadata:
  name: infiniband-job
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {job-name: infiniband-job}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: infiniband-job
spec:
  completionMode: Indexed
  completions: 2
  parallelism: 2
  template:
    spec:
      subdomain: infiniband-job
      restartPolicy: Never
      containers:
        - name: main
          image: example.com/your-job:1
          command: [/run/rdma/k8s-rdma-shared-dp, exec, --preset, nccl, --expect-devices, "8", --]
          args: [torchrun, --nnodes=2, --nproc-per-node=8, --node-rank=$(RANK_OF_NODE), --master-addr=infiniband-job-0.infiniband-job, train.py]
          env:
            - name: RANK_OF_NODE
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
          securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
          resources:
            limits: {nvidia.com/gpu: 8, memory: 512Gi, rdma/ib: 1}
          volumeMounts:
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: shm
          emptyDir: {medium: Memory}

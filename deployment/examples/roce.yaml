# An NCCL job on two nodes with two RoCE rails. A macvlan on each rail gives the pod its GIDs.
# It needs Multus, whereabouts, and these pools in the plugin's configList:
#
#   {"resourceName": "rail0", "rdmaHcaMax": 63, "selectors": {"ifNames": ["ens1f0np0"]}},
#   {"resourceName": "rail1", "rdmaHcaMax": 63, "selectors": {"ifNames": ["ens2f0np0"]}}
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
    metadata:
      annotations:
        k8s.v1.cni.cncf.io/networks: rail0,rail1
    spec:
      subdomain: roce-job
      restartPolicy: Never
      initContainers:
        - name: copy
          image: localhost/k8s-rdma-shared-dp:dev
          command: [cp, /bin/k8s-rdma-shared-dp, /rdma-tools/]
          volumeMounts:
            - {name: rdma-tools, mountPath: /rdma-tools}
      containers:
        - name: main
          image: example.com/your-job:1
          command: [/rdma-tools/k8s-rdma-shared-dp, exec, --preset, nccl, --expect-devices, "2", --]
          args: [torchrun, --nnodes=2, --nproc-per-node=8, --node-rank=$(RANK_OF_NODE), --master-addr=roce-job-0.roce-job, train.py]
          env:
            - name: RANK_OF_NODE
              valueFrom:
                fieldRef: {fieldPath: "metadata.annotations['batch.kubernetes.io/job-completion-index']"}
            # The ranks find each other over the cluster's network.
            - {name: NCCL_SOCKET_IFNAME, value: eth0}
          securityContext:
            capabilities:
              add: [IPC_LOCK]
          resources:
            limits: {nvidia.com/gpu: 8, rdma/rail0: 1, rdma/rail1: 1}
          volumeMounts:
            - {name: rdma-tools, mountPath: /rdma-tools, readOnly: true}
            - {name: shm, mountPath: /dev/shm}
      volumes:
        - name: rdma-tools
          emptyDir: {}
        - name: shm
          emptyDir: {medium: Memory}

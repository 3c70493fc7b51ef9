# An Open MPI job on two nodes, for Kubeflow's MPI Operator. sshd starts the ranks with none of the
# container's variables, so mpirun starts each rank through exec. Do not forward those variables with
# "mpirun -x", since they differ from pod to pod. The image volume needs Kubernetes 1.35 and containerd 2.1.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi-job
spec:
  slotsPerWorker: 1
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: example.com/your-job:1
              # With "pml ucx", Open MPI fails if it cannot use UCX. Otherwise it would run over TCP, and say nothing.
              command: [mpirun, --allow-run-as-root, -np, "2", --mca, pml, ucx]
              args: [/rdma-tools/bin/k8s-rdma-shared-dp, exec, --preset, "nccl,ucx", --, your-program]
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: example.com/your-job:1
              command: [/usr/sbin/sshd, -De]
              securityContext:
                capabilities:
                  add: [IPC_LOCK]
              resources:
                limits: {rdma/ib: 1}
              volumeMounts:
                - {name: rdma-tools, mountPath: /rdma-tools, readOnly: true}
          volumes:
            - name: rdma-tools
              image: {reference: localhost/k8s-rdma-shared-dp:dev}

# An Open MPI job on two nodes, for Kubeflow's MPI Operator. sshd starts the ranks with none of the
# container's variables, so mpirun starts each rank through exec. Do not forward those variables with
# "mpirun -x", since they differ from pod to pod.
# The pool needs "memlock": "64Gi". The image needs the user 1000, and ssh on a port above 1023, as in the operator's own images.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: mpi-job
spec:
  slotsPerWorker: 1
  sshAuthMountPath: /home/mpiuser/.ssh
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: example.com/your-job:1
              # With "pml ucx", Open MPI fails if it cannot use UCX. Otherwise it would run over TCP, and say nothing.
              command: [mpirun, -np, "2", --mca, pml, ucx]
              args: [/run/rdma/k8s-rdma-shared-dp, exec, --preset, "nccl,ucx", --, your-program]
              securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
    Worker:
      replicas: 2
      template:
        spec:
          containers:
            - name: worker
              image: example.com/your-job:1
              command: [/usr/sbin/sshd, -De, -f, /home/mpiuser/.sshd_config]
              securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
              resources:
                limits: {memory: 128Gi, rdma/ib: 1}

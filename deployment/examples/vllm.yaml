# Two vLLM servers. The prefill server sends its KV cache to the decode server with NIXL. This example has not run.
#
# The pool needs "memlock": "64Gi", and on RoCE also "networks". The image needs vLLM, NIXL and libibverbs, and must work as the user 1000.
# VLLM_NIXL_SIDE_CHANNEL_HOST is the address on which the servers find each other. Its default, localhost, does not work between pods.
apiVersion: v1
kind: Pod
metadata:
  name: vllm-prefill
spec:
  containers:
    - name: main
      image: example.com/your-vllm:1
      command: [/run/rdma/k8s-rdma-shared-dp, exec, --preset, nixl, --]
      args:
        - vllm
        - serve
        - your-model
        - --kv-transfer-config
        - '{"kv_connector": "NixlConnector", "kv_role": "kv_producer"}'
      env:
        - name: VLLM_NIXL_SIDE_CHANNEL_HOST
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
        - {name: HOME, value: /tmp}
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources:
        limits: {nvidia.com/gpu: 1, memory: 128Gi, rdma/ib: 1}
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  volumes:
    - name: shm
      emptyDir: {medium: Memory}
---
apiVersion: v1
kind: Pod
metadata:
  name: vllm-decode
spec:
  containers:
    - name: main
      image: example.com/your-vllm:1
      command: [/run/rdma/k8s-rdma-shared-dp, exec, --preset, nixl, --]
      args:
        - vllm
        - serve
        - your-model
        - --kv-transfer-config
        - '{"kv_connector": "NixlConnector", "kv_role": "kv_consumer"}'
      env:
        - name: VLLM_NIXL_SIDE_CHANNEL_HOST
          valueFrom:
            fieldRef: {fieldPath: status.podIP}
        - {name: HOME, value: /tmp}
      securityContext: {runAsNonRoot: true, runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}}
      resources:
        limits: {nvidia.com/gpu: 1, memory: 128Gi, rdma/ib: 1}
      volumeMounts:
        - {name: shm, mountPath: /dev/shm}
  volumes:
    - name: shm
      emptyDir: {medium: Memory}

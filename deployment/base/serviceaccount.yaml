# It has no rights, and the pod gets no token, until a component gives them.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: rdma-shared-dp

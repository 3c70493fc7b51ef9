apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rdma-shared-dp-dra
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rdma-shared-dp-dra
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rdma-shared-dp-dra}
subjects:
  - {kind: ServiceAccount, name: rdma-shared-dp, namespace: kube-system}

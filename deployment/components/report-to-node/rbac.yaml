apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rdma-shared-dp-report
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rdma-shared-dp-report
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: rdma-shared-dp-report}
subjects:
  - {kind: ServiceAccount, name: rdma-shared-dp, namespace: kube-system}

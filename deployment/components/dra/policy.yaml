# RBAC cannot tell one node from another. This policy lets each pod of the plugin change only the objects of its own Node.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rdma-shared-dp-dra
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
  matchConditions:
    - name: is-the-plugin
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:rdma-shared-dp$")
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
  validations:
    - message: the plugin may write only its own driver's slices, for the Node that its pod runs on
      expression: >-
        variables.node != "" && [object, oldObject].all(o, o == null ||
        o.spec.driver == "k8s-rdma-shared-dp" && o.spec.?nodeName.orValue("") == variables.node)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rdma-shared-dp-dra
spec:
  policyName: rdma-shared-dp-dra
  validationActions: [Deny]

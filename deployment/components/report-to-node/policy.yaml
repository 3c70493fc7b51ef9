# RBAC cannot tell one node from another. This holds each pod to its own.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: rdma-shared-dp-report
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
  matchConditions:
    - name: is-the-plugin
      expression: request.userInfo.username.matches("^system:serviceaccount:[^:]+:rdma-shared-dp$")
  variables:
    - name: node
      expression: request.userInfo.?extra[?"authentication.kubernetes.io/node-name"].orValue([""])[0]
  validations:
    - message: the plugin may report only about the Node that its pod runs on
      expression: >-
        request.resource.resource == "events"
        ? dyn(object).involvedObject.kind == "Node" && dyn(object).involvedObject.name == variables.node
        : object.metadata.name == variables.node
    - message: the plugin may change only the condition RDMAHealthy
      expression: >-
        request.resource.resource == "events" ||
        [dyn(object).metadata, dyn(oldObject).metadata].all(m, m.all(k, k == "managedFields" ||
          k in dyn(object).metadata && k in dyn(oldObject).metadata && dyn(object).metadata[k] == dyn(oldObject).metadata[k])) &&
        [dyn(object).status, dyn(oldObject).status].all(s, s.all(k, k == "conditions" ||
          k in dyn(object).status && k in dyn(oldObject).status && dyn(object).status[k] == dyn(oldObject).status[k])) &&
        dyn(object).status.?conditions.orValue([]).filter(c, c.type != "RDMAHealthy") ==
        dyn(oldObject).status.?conditions.orValue([]).filter(c, c.type != "RDMAHealthy")
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rdma-shared-dp-report
spec:
  policyName: rdma-shared-dp-report
  validationActions: [Deny]

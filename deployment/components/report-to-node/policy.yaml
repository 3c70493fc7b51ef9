# RBAC cannot tell one node from another. This policy lets each pod of the plugin change only the objects of its own Node.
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
    # A policy cannot learn a pod's node, so an Event must at least name its true source.
    - message: the plugin may report only from the Node that its pod runs on, and about that Node or a pod
      expression: >-
        request.resource.resource == "events"
        ? dyn(object).?source.?host.orValue("") == variables.node && dyn(object).?reportingInstance.orValue("") == variables.node &&
          (dyn(object).involvedObject.kind == "Pod" || dyn(object).involvedObject.kind == "Node" && dyn(object).involvedObject.name == variables.node)
        : object.metadata.name == variables.node
    - message: the plugin may give an Event only one of its own reasons
      expression: >-
        request.resource.resource != "events" ||
        ["AdapterDead", "AdapterLeftPool", "AdapterLost", "AdapterMissing", "AdapterNotAnswering", "AdapterWithheld", "AddressChanged", "BondLinkDown",
        "CDISpecNotWritten", "ConfigFault", "ConfigRefused", "DRANotAvailable", "ExclusiveMode", "HookFailed", "InterfaceLost",
        "LinkDown", "LinkFlapping", "LinkSlow", "NotServing", "PCIeLinkSlow", "PoolHasNoSlots", "PoolRefused", "RDMADriverMissing",
        "ScanFailed", "TooFewAdapters"]
        .exists(r, dyn(object).?reason.orValue("") in [r, r + "Resolved"])
    - message: the plugin may change only the conditions RDMAHealthy and RDMAConfigOK
      expression: >-
        request.resource.resource == "events" ||
        [dyn(object).metadata, dyn(oldObject).metadata].all(m, m.all(k, k == "managedFields" ||
          k in dyn(object).metadata && k in dyn(oldObject).metadata && dyn(object).metadata[k] == dyn(oldObject).metadata[k])) &&
        [dyn(object).status, dyn(oldObject).status].all(s, s.all(k, k == "conditions" ||
          k in dyn(object).status && k in dyn(oldObject).status && dyn(object).status[k] == dyn(oldObject).status[k])) &&
        dyn(object).status.?conditions.orValue([]).filter(c, !(c.type in ["RDMAHealthy", "RDMAConfigOK"])) ==
        dyn(oldObject).status.?conditions.orValue([]).filter(c, !(c.type in ["RDMAHealthy", "RDMAConfigOK"]))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: rdma-shared-dp-report
spec:
  policyName: rdma-shared-dp-report
  validationActions: [Deny]

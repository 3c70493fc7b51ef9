{{- /* RBAC cannot tell one node from another. These hold each pod to its own. */}}
{{- if and (dig "admissionPolicy" true .Values.AsMap) (include "plugin.from130" .) }}
{{- if .Values.reportToNode }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "plugin.clusterName" . }}-report
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [events]}
  matchConditions:
    - name: is-the-plugin
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "plugin.account" .) | quote }}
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
  name: {{ include "plugin.clusterName" . }}-report
spec:
  policyName: {{ include "plugin.clusterName" . }}-report
  validationActions: [Deny]
{{- end }}
{{- if (.Values.dra).enabled }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ include "plugin.clusterName" . }}-dra
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
  matchConditions:
    - name: is-the-plugin
      expression: request.userInfo.username == {{ printf "system:serviceaccount:%s:%s" .Release.Namespace (include "plugin.account" .) | quote }}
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
  name: {{ include "plugin.clusterName" . }}-dra
spec:
  policyName: {{ include "plugin.clusterName" . }}-dra
  validationActions: [Deny]
{{- end }}
{{- end }}

# Lets fleetvet hold and release nodes. Apply it when you set `act: true` in config.yaml.
#
# RBAC can only grant the patching of whole nodes, so a policy narrows that to fleetvet's own cordon and
# conditions, and the taint by which earlier versions held a node. It needs Kubernetes 1.30.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fleetvet-quarantine}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: by-fleetvet
      expression: >-
        request.userInfo.username in ['system:serviceaccount:fleetvet:fleetvet', 'system:serviceaccount:fleetvet:fleetvet-watch']
  variables:
    - name: both
      expression: "[dyn(object), dyn(oldObject)]"
    - name: otherTaints
      expression: variables.both.map(n, n.spec.?taints.orValue([]).filter(t, t.key != 'fleetvet/held'))
    - name: otherConditions
      expression: >-
        variables.both.map(n, n.status.?conditions.orValue([]).filter(c, !(c.type in ['FleetvetHeld', 'FleetvetFailing'])))
    - name: ownsCordon  # the API server notes who has set each field
      expression: >-
        dyn(oldObject).metadata.?managedFields.orValue([]).exists(m, m.manager == 'fleetvet' &&
          m.?fieldsV1[?'f:spec'][?'f:unschedulable'].hasValue())
  validations:
    - message: fleetvet may lift no cordon but its own
      expression: "object.spec.?unschedulable.orValue(false) || !oldObject.spec.?unschedulable.orValue(false) || variables.ownsCordon"
    - message: fleetvet may change no taint but its own
      expression: variables.otherTaints[0] == variables.otherTaints[1]
    - message: fleetvet may not evict pods
      expression: object.spec.?taints.orValue([]).all(t, t.key != 'fleetvet/held' || t.effect == 'NoSchedule')
    - message: fleetvet may change no condition but its own
      expression: variables.otherConditions[0] == variables.otherConditions[1]
    - message: fleetvet may change only cordons, taints and conditions
      expression: >-
        [['metadata', 'managedFields'], ['spec', 'unschedulable', 'taints'], ['status', 'conditions']].all(part,
          variables.both.all(n, n[part[0]].all(field, field in part ||
            variables.both.all(m, field in m[part[0]] && m[part[0]][field] == n[part[0]][field]))))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: fleetvet-quarantine}
spec:
  policyName: fleetvet-quarantine
  validationActions: [Deny]
---
# The token of watch.yaml's pod lies on every node, so it may do less: cordon its own node, and say why.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fleetvet-watch}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: by-the-watch
      expression: request.userInfo.username == 'system:serviceaccount:fleetvet:fleetvet-watch'
  validations:
    - message: a watch may change no node but its own
      expression: >-
        request.userInfo.?extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]
    - message: a watch may lift no cordon
      expression: "object.spec.?unschedulable.orValue(false) || !oldObject.spec.?unschedulable.orValue(false)"
    - message: a watch may change no taint
      expression: object.spec.?taints.orValue([]) == oldObject.spec.?taints.orValue([])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: fleetvet-watch}
spec:
  policyName: fleetvet-watch
  validationActions: [Deny]
---
# A repair often ends with `kubectl uncordon`, which would put a held node back untested.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: fleetvet-uncordon}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
  matchConditions:
    - name: uncordoned-by-another
      expression: >-
        oldObject.spec.?unschedulable.orValue(false) && !object.spec.?unschedulable.orValue(false) &&
          request.userInfo.username != 'system:serviceaccount:fleetvet:fleetvet'
  validations:
    - message: the cordon is fleetvet's hold, which a passed retest or `fleetvet release --force` should lift
      expression: >-
        !dyn(oldObject).metadata.?managedFields.orValue([]).exists(m, m.manager == 'fleetvet' &&
          m.?fieldsV1[?'f:spec'][?'f:unschedulable'].hasValue())
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: fleetvet-uncordon}
spec:
  policyName: fleetvet-uncordon
  validationActions: [Warn]  # with Deny, only fleetvet can lift its holds
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleetvet-quarantine}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/status], verbs: [get, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleetvet-quarantine}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetvet-quarantine}
subjects:
  - {kind: ServiceAccount, name: fleetvet, namespace: fleetvet}
  - {kind: ServiceAccount, name: fleetvet-watch, namespace: fleetvet}

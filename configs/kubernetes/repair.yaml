# Lets fleetvet see whether a held node still has pods. Apply it when you set `remediate` in config.yaml.
#
# A list of pods shows their specs, with any secret that is written into one.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: fleetvet-repair}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: fleetvet-repair}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fleetvet-repair}
subjects: [{kind: ServiceAccount, name: fleetvet, namespace: fleetvet}]

# The nightly job: kubectl apply -k configs/kubernetes. docs/guides/kubernetes.md is the manual.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - priority-class.yaml
  - rbac.yaml
  - nightly.yaml
configMapGenerator:
  - name: fleetvet
    namespace: fleetvet
    files: [config.yaml, pod-patch.json]
    options: {disableNameSuffixHash: true}

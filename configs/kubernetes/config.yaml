# The controller's /etc/fleetvet/config.yaml. docs/reference/configuration.md lists the keys.
db: /store/fleetvet.db
suite: quick
nightly:
  via: kubernetes
  window: 6h
quarantine:
  act: false  # true also needs quarantine.yaml
kubernetes:
  namespace: fleetvet
  image: registry.example.com/fleetvet:0.2.0
  priority_class: fleetvet
  gpu_resource: nvidia.com/gpu
  dra_driver: gpu.nvidia.com
  rdma_resources: ["rdma/*", "*/*rdma*"]
  pod_patch: /etc/fleetvet/pod-patch.json

# An example of a training pod that checks its node first. Copy the init container and the volumes into
# your own pods. It is for pods that take all of a node's GPUs, and needs no privilege.
apiVersion: v1
kind: Pod
metadata: {name: checked-training, namespace: fleetvet}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  initContainers:
    - name: fleetvet
      image: registry.example.com/fleetvet:0.2.0
      env:
        - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
        - {name: SUITE, value: quick}
        - {name: HOME, value: /tmp}
      command:
        - sh
        - -c
        # Only a confirmed defect (1) stops the pod: not a missing policy (2), nor an inconclusive check (3).
        - fleetvet check --policy /exports/policy.json --suite "$SUITE" --node "$NODE"; [ $? -ne 1 ]
      # To read the kernel log, where the driver reports GPU errors. The `baseline` Pod Security level forbids it:
      # there, take this out, and export the policy with `kernel_log: optional` in the config.
      securityContext: {runAsUser: 0, capabilities: {drop: [ALL], add: [SYSLOG]}}
      terminationMessagePolicy: FallbackToLogsOnError
      resources:  # the same as the training container's, which gets these GPUs next; with its RDMA devices too
        requests: {cpu: "32"}
        limits: {nvidia.com/gpu: 8}
      volumeMounts:
        - {name: policy, mountPath: /exports, readOnly: true}
        - {name: shared-memory, mountPath: /dev/shm}
  containers:
    - name: training
      image: registry.example.com/fleetvet:0.2.0
      command: [echo, training starts here]
      resources:
        requests: {cpu: "32"}
        limits: {nvidia.com/gpu: 8}
  volumes:
    - {name: policy, persistentVolumeClaim: {claimName: fleetvet-exports, readOnly: true}}
    - {name: shared-memory, emptyDir: {medium: Memory}}

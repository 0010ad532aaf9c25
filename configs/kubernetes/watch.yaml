# `fleetvet watch` every minute on each GPU node. It takes no GPU from the jobs. It cordons a node that fails only
# with `act: true` in config.yaml and the rights of quarantine.yaml. docs/reference/watch.md is the manual.
apiVersion: v1
kind: ServiceAccount
metadata: {name: fleetvet-watch, namespace: fleetvet}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: fleetvet-watch, namespace: fleetvet}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: fleetvet-watch}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetvet-watch}
    spec:
      serviceAccountName: fleetvet-watch
      priorityClassName: fleetvet
      enableServiceLinks: false
      # runtimeClassName: nvidia  # where NVIDIA's runtime is not the default
      nodeSelector: {nvidia.com/gpu.present: "true"}
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: watch
          image: registry.example.com/fleetvet:0.2.0
          env:
            - {name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: SELECTOR, value: nvidia.com/gpu.present=true}  # the fleet, of which a share may be held
            - {name: PERIOD_SECONDS, value: "60"}
            - {name: HOME, value: /tmp}
            # The same folders as a night's agent, which takes the spool and clears the verdict.
            - {name: XDG_STATE_HOME, value: /var/lib}
            - {name: FLEETVET_LOCK, value: /run/lock/fleetvet.lock}
            # NVML for every GPU, and no CUDA.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          command:
            - sh
            - -c
            - |
              trap exit TERM
              while :; do
                policy=
                [ ! -e /exports/policy.json ] || policy=--policy=/exports/policy.json
                fleetvet watch --node "$NODE" --cordon-among "$SELECTOR" $policy
                sleep "$PERIOD_SECONDS" &
                wait $!
              done
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL], add: [SYSLOG]}
          volumeMounts:
            - {name: config, mountPath: /etc/fleetvet, readOnly: true}
            - {name: exports, mountPath: /exports, readOnly: true}
            - {name: state, mountPath: /var/lib/fleetvet}
            - {name: lock, mountPath: /run/lock, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: fleetvet}}
        # With no shared file system, make this an emptyDir. docs/reference/watch.md says what is lost without the policy.
        - {name: exports, persistentVolumeClaim: {claimName: fleetvet-exports, readOnly: true}}
        - {name: state, hostPath: {path: /var/lib/fleetvet, type: DirectoryOrCreate}}
        - {name: lock, hostPath: {path: /run/lock, type: DirectoryOrCreate}}
        - {name: tmp, emptyDir: {}}

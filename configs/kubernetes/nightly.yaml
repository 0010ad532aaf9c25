# SQLite needs working file locks: use a block volume, not NFS.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fleetvet-store, namespace: fleetvet}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 100Gi}}
---
# The policy for admission checks, and the gauges. With no shared file system, make it ReadWriteOnce.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: fleetvet-exports, namespace: fleetvet}
spec:
  accessModes: [ReadWriteMany]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: fleetvet-nightly, namespace: fleetvet}
spec:
  schedule: "0 1 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 7200
  jobTemplate:
    spec:
      backoffLimit: 3  # a new pod resumes the night
      template:
        metadata:
          labels: {app.kubernetes.io/name: fleetvet}
        spec:
          serviceAccountName: fleetvet
          restartPolicy: Never
          terminationGracePeriodSeconds: 120  # to delete the agents' Jobs
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            fsGroup: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: controller
              image: registry.example.com/fleetvet:0.2.0
              env:
                - {name: SELECTOR, value: nvidia.com/gpu.present=true}
                - {name: HOME, value: /tmp}
              command:
                - sh
                - -c
                - |
                  fleetvet nightly --selector "$SELECTOR" &
                  night=$!
                  trap 'kill "$night"; wait "$night"; exit 143' TERM
                  wait "$night"
                  status=$?
                  # Defective (1) and inconclusive (3) are results, and no reason to run the night again.
                  case $status in 0 | 1 | 3) ;; *) exit "$status" ;; esac
                  # Nor is a failed export, which the log shows.
                  fleetvet export --format prometheus --out /exports/fleetvet.prom
                  fleetvet export --format policy --out /exports/policy.json
                  exit 0
              resources:
                requests: {cpu: "1", memory: 4Gi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
              volumeMounts:
                - {name: config, mountPath: /etc/fleetvet, readOnly: true}
                - {name: store, mountPath: /store}
                - {name: exports, mountPath: /exports}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - {name: config, configMap: {name: fleetvet}}
            - {name: store, persistentVolumeClaim: {claimName: fleetvet-store}}
            - {name: exports, persistentVolumeClaim: {claimName: fleetvet-exports}}
            - {name: tmp, emptyDir: {}}

# A pod with the store, in which to run `fleetvet status`, `release` and the rest. It ends after an hour,
# because the store's volume can be on only one node at a time.
apiVersion: v1
kind: Pod
metadata: {name: fleetvet-console, namespace: fleetvet}
spec:
  serviceAccountName: fleetvet
  restartPolicy: Never
  terminationGracePeriodSeconds: 1
  affinity:
    podAffinity:  # beside a controller that has the volume now
      preferredDuringSchedulingIgnoredDuringExecution:
        - weight: 100
          podAffinityTerm:
            topologyKey: kubernetes.io/hostname
            labelSelector: {matchLabels: {app.kubernetes.io/name: fleetvet}}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: console
      image: registry.example.com/fleetvet:0.2.0
      command: [sleep, "3600"]
      env:
        - {name: HOME, value: /tmp}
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

# Serves the gauges that the nightly job exports, on port 9100. docs/reference/monitoring.md says how to scrape them.
apiVersion: apps/v1
kind: Deployment
metadata: {name: fleetvet-gauges, namespace: fleetvet}
spec:
  replicas: 1
  selector: {matchLabels: {app.kubernetes.io/name: fleetvet-gauges}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: fleetvet-gauges}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: node-exporter
          image: prom/node-exporter:v1.8.2
          args: [--collector.disable-defaults, --collector.textfile, --collector.textfile.directory=/exports]
          ports: [{name: metrics, containerPort: 9100}]
          resources:
            requests: {cpu: 10m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: exports, mountPath: /exports, readOnly: true}
      volumes:
        - {name: exports, persistentVolumeClaim: {claimName: fleetvet-exports, readOnly: true}}
---
apiVersion: v1
kind: Service
metadata:
  name: fleetvet-gauges
  namespace: fleetvet
  labels: {app.kubernetes.io/name: fleetvet-gauges}
spec:
  selector: {app.kubernetes.io/name: fleetvet-gauges}
  ports: [{name: metrics, port: 9100}]

apiVersion: apps/v1
kind: Deployment
metadata:
  name: replication-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: replication-worker }
  template:
    metadata:
      labels: { app: replication-worker }
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      containers:
        - name: worker
          image: replication-worker # built from the Dockerfile beside this file
          args: ["run", "--json", "--listen", ":9187"]
          envFrom:
            - secretRef: { name: replication-databases } # REPLICATION_DATABASE_SOURCE and so on
          ports:
            - { name: metrics, containerPort: 9187 }
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
          readinessProbe:
            httpGet: { path: /readyz, port: metrics }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            runAsNonRoot: true

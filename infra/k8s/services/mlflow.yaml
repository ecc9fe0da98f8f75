apiVersion: v1
kind: ServiceAccount
metadata:
  name: mlflow
---
apiVersion: v1
kind: Service
metadata:
  name: mlflow
spec:
  selector: {app.kubernetes.io/name: mlflow}
  ports: [{name: http, port: 5000}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mlflow
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mlflow}
    spec:
      serviceAccountName: mlflow
      containers:
        # The tasks' image: it has the drivers for PostgreSQL and S3, and the clients' own version.
        - name: mlflow
          image: fmixbert
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --port=5000
            - --workers=2
            - --backend-store-uri=postgresql://mlflow@postgres:5432/mlflow
            - --artifacts-destination=$(ARTIFACTS)
            # Any other name gets 403. The last two are for `kubectl port-forward`.
            - --allowed-hosts=mlflow:5000,mlflow.fmixbert-system:5000,mlflow.fmixbert-system.svc:5000,mlflow.fmixbert-system.svc.cluster.local:5000,localhost:*,127.0.0.1:*
          env:
            - name: ARTIFACTS
              valueFrom: {configMapKeyRef: {name: site, key: ARTIFACTS}}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: passwords, key: mlflow}}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
          envFrom:
            # AWS_* variables, where there is no workload identity.
            - secretRef: {name: object-store, optional: true}
          ports: [{name: http, containerPort: 5000}]
          startupProbe:
            httpGet: {path: /health, port: http}
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 3Gi}
          volumeMounts: [{name: tmp, mountPath: /tmp}]
      volumes: [{name: tmp, emptyDir: {}}]

# What every pod here has in common.
- op: add
  path: /spec/template/spec/automountServiceAccountToken
  value: false
# Kubernetes would otherwise set MLFLOW_PORT to tcp://..., which MLflow reads as its --port.
- op: add
  path: /spec/template/spec/enableServiceLinks
  value: false
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value:
    runAsNonRoot: true
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities: {drop: [ALL]}
    seccompProfile: {type: RuntimeDefault}

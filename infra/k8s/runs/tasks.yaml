apiVersion: v1
kind: ServiceAccount
metadata:
  name: fmixbert
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fmixbert
rules:
  # Argo's executor reports each step's outcome.
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  # KFP's driver and launcher look up the artifact store, their own pod and their run.
  # Its cache, which the pipelines turn off, would need more.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kfp-launcher]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [mlpipeline-minio-artifact]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [pipelines.kubeflow.org]
    resources: [runs]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fmixbert
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fmixbert}
subjects: [{kind: ServiceAccount, name: fmixbert}]
---
# No task takes a connection. What they call (Kubeflow, S3, the model hub) differs between clusters.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fmixbert-tasks
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: fmixbert}
  policyTypes: [Ingress]

# Who `submit`, `schedule` and `retrain` are to multi-user Kubeflow.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fmixbert-submitter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fmixbert-submitter
rules:
  - apiGroups: [pipelines.kubeflow.org]
    resources: [experiments, pipelines, runs]
    verbs: [create, get, list]
  # A waiting command resumes a run that lost a pod, stops one that cannot succeed, and reads
  # the log of a pod that is gone.
  - apiGroups: [pipelines.kubeflow.org]
    resources: [runs]
    verbs: [retry, terminate, readArtifact]
  # Recurring runs, which cannot be changed, only replaced. KFP 2.15 must pause one that runs.
  - apiGroups: [pipelines.kubeflow.org]
    resources: [jobs]
    verbs: [create, get, list, delete, disable]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fmixbert-submitter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fmixbert-submitter}
subjects: [{kind: ServiceAccount, name: fmixbert-submitter}]
---
# KFP 2.18 asks this of whoever starts a run under an account other than its default.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fmixbert-use
rules:
  - apiGroups: [""]
    resources: [serviceaccounts]
    resourceNames: [fmixbert]
    verbs: [use]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fmixbert-use
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fmixbert-use}
subjects:
  - {kind: ServiceAccount, name: fmixbert-submitter}
  - {kind: ServiceAccount, name: ml-pipeline-scheduledworkflow, namespace: kubeflow}
---
# CI asks for a token and MLflow's password in each job, so GitHub stores neither.
# infra/tofu puts its role in this group.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fmixbert-ci
rules:
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [fmixbert-submitter]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fmixbert-ci]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fmixbert-ci
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fmixbert-ci}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: fmixbert-ci}]

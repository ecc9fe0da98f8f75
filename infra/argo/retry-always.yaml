# Lets Argo retry a task after a deleted pod and after SIGTERM alike. For KFP 2.15 to 2.17:
#   kubectl -n kubeflow patch configmap workflow-controller-configmap --patch-file infra/argo/retry-always.yaml
#
# IT AFFECTS EVERY WORKFLOW of this Argo, also other teams'. It replaces the key `workflowDefaults`,
# so first copy under `spec` what you want to keep of yours, such as KFP 2.17's `ttlStrategy`.
data:
  workflowDefaults: |
    spec:
      templateDefaults:
        retryStrategy:
          retryPolicy: Always
          # Keep 0: a task's own limit overrides it. With another limit, or none, Argo would also
          # retry every DAG that encloses a failed task.
          limit: "0"

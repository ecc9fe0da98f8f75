# Lets Argo retry a task after a deleted pod and after SIGTERM alike. For KFP 2.15 to 2.17:
#   kubectl -n kubeflow patch configmap workflow-controller-configmap --patch-file infra/argo/retry-always.yaml
#
# IT AFFECTS EVERY WORKFLOW of this Argo, also other teams'. It replaces the key `workflowDefaults`,
# so first copy here what you want to keep of yours, such as KFP 2.17's `ttlStrategy`.
data:
  workflowDefaults: |
    spec:
      templateDefaults:
        retryStrategy:
          retryPolicy: Always
          # Only tasks that ask for retries get any. With another limit, or none, Argo would also
          # retry each level of a pipeline around a failed task.
          limit: "0"

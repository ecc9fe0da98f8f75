apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [tasks.yaml, submitter.yaml]
# By this label, ../kustomization.yaml moves them to the runs' namespace.
labels:
  - pairs: {app.kubernetes.io/component: runs}

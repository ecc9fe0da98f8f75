# Apart from the runs, so that whoever may start a pod there cannot read the databases' passwords.
apiVersion: v1
kind: Namespace
metadata:
  name: fmixbert-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted

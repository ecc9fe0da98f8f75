# fmixbert submit DATA --host URL --profile infra/profiles/cpu.yaml
# A cluster without GPUs, for the quick preset. Replace the words in capitals.
images:
  cpu: REGISTRY/fmixbert:TAG-cpu
bucket: s3://BUCKET/fmixbert
namespace: kubeflow
pools:
  gpu: null
light: {cpu: 2, memory: 4Gi}
heavy: {cpu: 4, memory: 8Gi, hours: 6, retries: 2}

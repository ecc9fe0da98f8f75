# fmixbert submit DATA --host URL --profile infra/profiles/gke.yaml --preset full
# GKE, with spot L4 nodes. Replace the words in capitals.
images:
  cpu: REGISTRY/fmixbert:TAG-cpu
  cuda: REGISTRY/fmixbert:TAG-cuda
# Cloud Storage through its S3 interface. The Secret holds an HMAC key as AWS_ACCESS_KEY_ID and
# AWS_SECRET_ACCESS_KEY, and AWS_ENDPOINT_URL=https://storage.googleapis.com.
bucket: s3://BUCKET/fmixbert
environment:
  # boto3 otherwise sends checksums that Cloud Storage refuses.
  AWS_REQUEST_CHECKSUM_CALCULATION: when_required
  AWS_RESPONSE_CHECKSUM_VALIDATION: when_required
namespace: kubeflow
shards: 2
pools:
  gpu:
    nodes:
      cloud.google.com/gke-accelerator: nvidia-l4
      cloud.google.com/gke-spot: true
    tolerations:
      - {key: cloud.google.com/gke-spot, value: "true"}
heavy: {cpu: 3, memory: 12Gi, hours: 12, retries: 5}

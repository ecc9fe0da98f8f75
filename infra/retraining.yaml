# The settings of the retraining workflow, over its preset. A change here on main starts it.
#   fmixbert settings --preset full --config infra/retraining.yaml
name: fmixbert
baselines: false # Only the candidate meets the gate, and the others would multiply the GPU time.

# Name the columns, so that a new one in the export cannot change what is read:
# data: {text: [Review Text], rating: Rating, date: Date}

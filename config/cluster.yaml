# Tunes on a Slurm cluster, from a login node that has `srun`. Time in the queue is not held against
# any candidate, and the jobs are cancelled when tuning ends. See docs/remote.md.
#   loomtune tune config/cluster.yaml --model resnet50.onnx --output resnet50/

runner:
  name: slurm
  nodes: 8               # one worker on each; they must be alike
  time_limit: 1h         # of a job; another one then replaces it
  # partition: compute
  # args: [--account=lab, --constraint=zen3]

budget:
  time: 30m

# Tunes for this machine's CPU. Give the source on the command line:
#   loomtune tune config/cpu.yaml --model resnet50.onnx --output resnet50/
# `loomtune plugins show NAME` lists a plugin's options. Paths are relative to this file.

target:
  name: llvm
  # threads: 4          # of the kernels; without it, every core that is allowed

strategy: evolutionary  # or replay-trace, which samples at random
cost_model: xgboost     # or random
scheduler: gradient     # trials go to the task that promises the most; or round-robin

runner:
  name: local
  timeout: 10s          # for one candidate

budget:                 # the first limit that is reached ends the run
  time: 10m
  # trials: 20_000
  # patience: 500       # end a task after this many trials without a gain

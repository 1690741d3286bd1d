# The settings of TLCBench for a CPU. Each network gets its own trials, log and sub-folder:
#   loomtune tune config/tlcbench-cpu.yaml --output modules/
#   loomtune tune config/tlcbench-cpu.yaml --network bert --target 'llvm -model=platinum-8124m'

network: all
dtype: float32
target: llvm

runner:
  name: local
  repeat: 10
  flush_cache: true
  timeout: 10s

networks:
  resnet_50:
    budget: {trials: 22000}
  mobilenet_v2:
    budget: {trials: 16000}
  bert:
    budget: {trials: 12000}

# Runs aarch64 code under qemu, to try a pipeline without a board. The times are marked as emulated.
#   loomtune tune config/qemu.yaml --workload matmul:m=64,n=64,k=64 --output matmul/

runner:
  name: command
  argv: [qemu-aarch64, -cpu, cortex-a72]
  timeout: 60s

budget:
  trials: 32

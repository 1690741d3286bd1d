# Tunes for a board that `ssh pi@board` reaches without a password. Nothing is installed there.
#   loomtune tune config/board.yaml --model mobilenet.onnx --output mobilenet/
# With no `target`, the board's own CPU is the target. See docs/remote.md.

runner:
  name: command
  argv: [ssh, pi@board]  # or several like boards: [[ssh, pi@board1], [ssh, pi@board2]]
  timeout: 30s           # for one candidate
  # cpus: 4-7            # without it, the fastest kind of core

budget:
  time: 30m

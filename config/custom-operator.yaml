# An operator of your own, in the notation of docs/custom-operators.md:
#   loomtune tune config/custom-operator.yaml --output dense/
# Add --const B=weights.npy to have the weights packed at compile time.
workload:
  inputs: {A: [128, 768], B: [768, 768], bias: [768]}
  compute: |
    C[i, j] = sum(k) A[i, k] * B[k, j]
    Y[i, j] = max(C[i, j] + bias[j], 0)
budget: {time: 10s}

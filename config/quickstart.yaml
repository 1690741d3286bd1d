# A first run, of about ten seconds, that needs no model:
#   loomtune tune config/quickstart.yaml
workload: matmul:m=128,n=768,k=768
budget: {time: 10s}

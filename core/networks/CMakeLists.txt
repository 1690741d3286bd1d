loom_add_stage(networks loom_onnx)

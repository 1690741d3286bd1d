loom_add_stage(transform loom_tune loom_onnx loom_graph)

loom_add_stage(graph loom_expr)

loom_add_stage(expr loom_base)

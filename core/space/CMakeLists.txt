loom_add_stage(space loom_lower)

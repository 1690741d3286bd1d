loom_add_stage(schedule loom_expr)

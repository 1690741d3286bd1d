loom_add_stage(lower loom_schedule)

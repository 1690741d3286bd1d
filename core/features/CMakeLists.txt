loom_add_stage(features loom_space)

loom_add_stage(notation loom_graph)

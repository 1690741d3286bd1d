loom_add_stage(base Threads::Threads m)

loom_add_test(test_npy loom_base)
loom_add_test(test_workload loom_graph)

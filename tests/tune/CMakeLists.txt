loom_add_test(test_scheduler loom_tune)
loom_add_test(test_tune loom_tune loom_graph)

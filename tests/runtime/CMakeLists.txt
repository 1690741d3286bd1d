loom_add_test(test_pool loom_runtime loom_base m)
loom_add_test(test_cpu loom_runtime)

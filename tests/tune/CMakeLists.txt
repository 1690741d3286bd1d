loom_add_test(test_scheduler loom_tune)
loom_add_test(test_tune loom_tune loom_graph)
# The test scripts the times of modules.
target_link_options(test_tune PRIVATE
  LINKER:--wrap=loom_module_write,--wrap=loom_module_open_at,--wrap=loom_module_time,--wrap=loom_module_lap)
loom_add_test(test_shortlist loom_tune loom_graph)

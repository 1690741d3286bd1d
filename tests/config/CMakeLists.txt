loom_add_test(test_config loom_config)
target_compile_definitions(test_config PRIVATE CONFIGS="${PROJECT_SOURCE_DIR}/config")

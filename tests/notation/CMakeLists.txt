loom_add_test(test_notation_errors loom_config)

loom_add_test(test_notation loom_records)
target_sources(test_notation PRIVATE ../cli/fixture.c)
target_compile_definitions(test_notation PRIVATE LOOMTUNE="$<TARGET_FILE:loomtune>"
                           EXAMPLE="${PROJECT_SOURCE_DIR}/config/custom-operator.yaml")
add_dependencies(test_notation loomtune)

loom_add_test(test_cli loom_records)
target_compile_definitions(test_cli PRIVATE LOOMTUNE="$<TARGET_FILE:loomtune>")
add_dependencies(test_cli loomtune)

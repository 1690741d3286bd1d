add_executable(simulated-worker simulated_worker.c)
set_target_properties(simulated-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LOOM_BIN_DIR})
target_link_libraries(simulated-worker PRIVATE loom_worker)
loom_sanitize(simulated-worker)

loom_add_test(test_remote_machine loom_worker loom_loader)

loom_add_test(test_remote_cli loom_records)
target_sources(test_remote_cli PRIVATE ../cli/fixture.c)
target_compile_definitions(test_remote_cli PRIVATE LOOMTUNE="$<TARGET_FILE:loomtune>"
                           WORKER="$<TARGET_FILE:loomtune-worker>"
                           CROSS_WORKER="${LOOM_PARTS_DIR}/aarch64-linux-gnu/loomtune-worker"
                           SIMULATED="$<TARGET_FILE:simulated-worker>"
                           CONFIGS="${PROJECT_SOURCE_DIR}/config")
add_dependencies(test_remote_cli loomtune command simulated-worker)

loom_add_stage(measure loom_worker loom_loader loom_space loom_lower loom_expr)

add_executable(loomtune-builder main.c)
set_target_properties(loomtune-builder PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${LOOM_PARTS_DIR})
target_link_libraries(loomtune-builder PRIVATE loom_measure)
loom_source(loomtune-builder)

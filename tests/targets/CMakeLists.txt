add_library(target_fixture STATIC fixture.c)
target_include_directories(target_fixture PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(target_fixture PUBLIC loom_loader loom_expr loom_object loom_runtime m
                      PRIVATE PkgConfig::CMOCKA)
loom_sanitize(target_fixture)
add_dependencies(target_fixture llvm-x86)

loom_add_test(test_x86_options target_fixture)
loom_add_test(test_x86_values target_fixture)
loom_add_test(test_x86_maths target_fixture)
loom_add_test(test_x86_memory target_fixture loom_llvm)
loom_add_test(test_x86_loops target_fixture loom_llvm_c)
loom_add_test(test_x86_lowered target_fixture loom_lower)

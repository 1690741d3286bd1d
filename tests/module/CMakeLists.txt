pkg_check_modules(TEST_CJSON REQUIRED IMPORTED_TARGET libcjson)

add_library(module_fixture STATIC fixture.c)
target_include_directories(module_fixture PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(module_fixture PUBLIC loom_module loom_expr PkgConfig::CMOCKA)
loom_sanitize(module_fixture)

loom_add_test(test_module module_fixture PkgConfig::TEST_CJSON)
loom_add_test(test_module_schedules module_fixture loom_space)
loom_add_test(test_module_check module_fixture)
loom_add_test(test_module_plan module_fixture)
loom_add_test(test_module_linking module_fixture)
target_compile_definitions(test_module_linking PRIVATE
                           COMPILER="${CMAKE_C_COMPILER}" READELF="${CMAKE_READELF}"
                           EXAMPLE="${PROJECT_SOURCE_DIR}/examples/run_module/run_module.c")

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
loom_add_subdirectories(*)

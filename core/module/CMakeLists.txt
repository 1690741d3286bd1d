pkg_check_modules(MODULE_CJSON REQUIRED IMPORTED_TARGET libcjson)
loom_add_stage(module loom_base loom_runtime loom_lower loom_graph loom_loader loom_instance
               loom_worker loom_measure PkgConfig::MODULE_CJSON)

pkg_check_modules(HWLOC REQUIRED IMPORTED_TARGET GLOBAL hwloc)
loom_add_stage(base Threads::Threads PkgConfig::HWLOC m)

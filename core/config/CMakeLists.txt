pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
loom_add_stage(config loom_measure loom_loader loom_networks loom_notation PkgConfig::YAML)

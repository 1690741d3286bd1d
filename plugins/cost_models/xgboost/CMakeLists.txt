# XGBoost's own CMake package needs a C++ compiler, so the C API is found directly.
find_path(XGBOOST_INCLUDE_DIR xgboost/c_api.h REQUIRED)
find_library(XGBOOST_LIBRARY xgboost REQUIRED)
pkg_check_modules(CJSON REQUIRED IMPORTED_TARGET libcjson)

loom_add_builtin_plugin(xgboost ${XGBOOST_LIBRARY} PkgConfig::CJSON m)
target_include_directories(xgboost SYSTEM PRIVATE ${XGBOOST_INCLUDE_DIR})

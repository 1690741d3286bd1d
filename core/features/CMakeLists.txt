if(EXISTS ${PROJECT_SOURCE_DIR}/core/space/CMakeLists.txt)
  loom_add_stage(features loom_space loom_lower)
endif()

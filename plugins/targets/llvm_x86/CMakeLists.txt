loom_add_builtin_plugin(llvm-x86 loom_llvm ${CMAKE_DL_LIBS})
if(TARGET loom_runtime_object)
  add_dependencies(llvm-x86 loom_runtime_object)
endif()

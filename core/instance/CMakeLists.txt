loom_add_stage(instance loom_base loom_runtime ${CMAKE_DL_LIBS})

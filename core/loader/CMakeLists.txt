loom_add_stage(loader loom_base ${CMAKE_DL_LIBS})

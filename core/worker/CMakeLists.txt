add_library(loom_object STATIC cpu/object.c)
target_link_libraries(loom_object PUBLIC loom_base)
loom_source(loom_object)

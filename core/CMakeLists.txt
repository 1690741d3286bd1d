add_library(loom_headers INTERFACE)
target_include_directories(loom_headers INTERFACE include)

loom_add_subdirectories(*)

# libloom holds what the public headers declare, for plugins to link.
set(public_stages loom_base loom_expr loom_schedule loom_lower loom_space loom_features loom_loader)
set(public_objects)
foreach(stage IN LISTS public_stages)
  list(APPEND public_objects $<TARGET_OBJECTS:${stage}>)
endforeach()
add_library(loom SHARED ${public_objects})
target_link_libraries(loom PUBLIC loom_headers PRIVATE ${public_stages})
set_target_properties(loom PROPERTIES SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${LOOM_LIB_DIR})
loom_source(loom)

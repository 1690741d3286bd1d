loom_add_stage(runtime Threads::Threads)

# The same sources as one object that goes into every module. It needs only libc, and its only
# global symbols are the loomrt2_ entry points, so that it collides with nothing in a program.
get_target_property(sources loom_runtime SOURCES)
add_library(loom_runtime_parts OBJECT ${sources})
target_include_directories(loom_runtime_parts PRIVATE ${PROJECT_SOURCE_DIR}/core)
target_link_libraries(loom_runtime_parts PRIVATE loom_headers)
set(baseline_x86_64 -march=x86-64)
# Outlined atomics are calls to libgcc.
set(baseline_aarch64 -march=armv8-a -mno-outline-atomics)
target_compile_options(loom_runtime_parts PRIVATE -O2 -g0 ${baseline_${CMAKE_SYSTEM_PROCESSOR}}
                       -fno-lto -fno-sanitize=all -fno-profile-arcs)

set(object ${LOOM_RUNTIME_DIR}/runtime-${CMAKE_SYSTEM_PROCESSOR}.o)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CMAKE_COMMAND} -E make_directory ${LOOM_RUNTIME_DIR}
  COMMAND ${CMAKE_LINKER} -r -o joined.o $<TARGET_OBJECTS:loom_runtime_parts>
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=loomrt2_* joined.o ${object}
  DEPENDS loom_runtime_parts $<TARGET_OBJECTS:loom_runtime_parts>
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(loom_runtime_object ALL DEPENDS ${object})

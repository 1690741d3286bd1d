loom_add_test(test_host loom_base)
loom_add_test(test_process loom_base)
loom_add_test(test_check loom_worker)

# An object for each function of kernels.c, as a target would build it.
set(objects ${CMAKE_CURRENT_BINARY_DIR}/objects)
set(object_files)
foreach(kernel right slow crawling crash hang lie blank overrun underrun vandal outsider transposed)
  add_custom_command(
    OUTPUT ${objects}/${kernel}.o
    COMMAND ${CMAKE_COMMAND} -E make_directory ${objects}
    COMMAND ${CMAKE_C_COMPILER} -O1 -fPIC -fno-builtin -fno-stack-protector -DKERNEL=${kernel}
            -c ${CMAKE_CURRENT_SOURCE_DIR}/kernels.c -o ${objects}/${kernel}.o
    DEPENDS kernels.c kernels.h VERBATIM)
  list(APPEND object_files ${objects}/${kernel}.o)
endforeach()
add_custom_target(test_kernel_objects DEPENDS ${object_files})

add_library(scripted_target MODULE scripted_target.c)
target_link_libraries(scripted_target PRIVATE loom)
target_compile_definitions(scripted_target PRIVATE OBJECTS="${objects}")
loom_sanitize(scripted_target)

loom_add_test(test_worker loom_worker loom_object)
target_compile_definitions(test_worker PRIVATE OBJECTS="${objects}")
add_dependencies(test_worker test_kernel_objects loomtune-worker)

loom_add_test(test_measure loom_measure)
target_compile_definitions(test_measure PRIVATE SCRIPTED_TARGET="$<TARGET_FILE:scripted_target>"
                                                CPU_TARGET="$<TARGET_FILE:${LOOM_NATIVE_TARGET}>"
                                                COMMAND_RUNNER="$<TARGET_FILE:command>"
                                                LOCAL_RUNNER="$<TARGET_FILE:local>")
add_dependencies(test_measure test_kernel_objects scripted_target local command loomtune-worker
                 loomtune-builder ${LOOM_NATIVE_TARGET})

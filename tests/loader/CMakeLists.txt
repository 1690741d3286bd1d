# One source gives a sound plugin, and one for each way of being broken.
set(fixtures ${CMAKE_CURRENT_BINARY_DIR}/fixtures)
loom_add_test(test_loader loom_loader)
target_compile_definitions(test_loader PRIVATE FIXTURES="${fixtures}")
foreach(variant sound twin older newer_abi no_predict no_symbol bad_default)
  string(TOUPPER ${variant} macro)
  add_library(fixture_${variant} MODULE fixture_plugin.c)
  target_compile_definitions(fixture_${variant} PRIVATE FIXTURE_${macro})
  target_link_libraries(fixture_${variant} PRIVATE loom_headers)
  set_target_properties(fixture_${variant} PROPERTIES PREFIX "" OUTPUT_NAME ${variant}
                        LIBRARY_OUTPUT_DIRECTORY ${fixtures})
  add_dependencies(test_loader fixture_${variant})
endforeach()

loom_add_test(test_options loom_loader)

# The emitter is a shared library, so that the targets built on it initialise LLVM once.
find_program(LOOM_LLVM_CONFIG REQUIRED
             NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config-22 llvm-config
             DOC "llvm-config of LLVM 19 or newer")
foreach(question version includedir libdir bindir)
  execute_process(COMMAND ${LOOM_LLVM_CONFIG} --${question} OUTPUT_VARIABLE llvm_${question}
                  OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endforeach()
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "${LOOM_LLVM_CONFIG} is LLVM ${llvm_version}, but 19 or newer is needed: "
                      "install llvm-19-dev, or set LOOM_LLVM_CONFIG")
endif()
string(REGEX MATCH "^[0-9]+" llvm_major ${llvm_version})
find_library(llvm_library NAMES LLVM-${llvm_major} LLVM PATHS ${llvm_libdir}
             NO_DEFAULT_PATH NO_CACHE)
if(NOT llvm_library)
  message(FATAL_ERROR "${llvm_libdir} holds no shared libLLVM")
endif()

add_library(loom_llvm_c INTERFACE)
target_include_directories(loom_llvm_c SYSTEM INTERFACE ${llvm_includedir})
target_link_libraries(loom_llvm_c INTERFACE ${llvm_library})

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(loom_llvm SHARED ${sources})
set_target_properties(loom_llvm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${LOOM_PARTS_DIR})
target_include_directories(loom_llvm PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_compile_definitions(loom_llvm PRIVATE LOOM_LLVM_MAJOR="${llvm_major}"
                           LOOM_LLVM_BIN_DIR="${llvm_bindir}"
                           LOOM_HOST_ARCHITECTURE="${CMAKE_SYSTEM_PROCESSOR}")
target_link_libraries(loom_llvm PUBLIC loom PRIVATE loom_llvm_c Threads::Threads ${CMAKE_DL_LIBS} m)
loom_source(loom_llvm)

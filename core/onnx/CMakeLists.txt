pkg_check_modules(PROTOBUF_C REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(LOOM_PROTOC_C protoc-c REQUIRED)
find_path(LOOM_ONNX_PROTO_DIR onnx.proto PATH_SUFFIXES onnx REQUIRED)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/onnx.pb-c)
add_custom_command(
  OUTPUT ${generated}.c ${generated}.h
  COMMAND ${LOOM_PROTOC_C} -I${LOOM_ONNX_PROTO_DIR} --c_out=${CMAKE_CURRENT_BINARY_DIR} onnx.proto
  DEPENDS ${LOOM_ONNX_PROTO_DIR}/onnx.proto
  VERBATIM)
add_library(loom_onnx_proto STATIC ${generated}.c)
target_include_directories(loom_onnx_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(loom_onnx_proto PUBLIC PkgConfig::PROTOBUF_C)

loom_add_stage(onnx loom_graph loom_onnx_proto)

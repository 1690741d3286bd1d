/* Unpacks a model with protobuf-c, and checks its tensors before anything trusts them. */
#include "onnx/decode.h"

#include <inttypes.h>
#include <string.h>

/* Room for a few hundred levels of nesting. */
enum { MAX_STACK_BYTES = 256 * 1024 };

typedef struct unpacking {
  loom_arena *arena;
  uintptr_t stack_top;
  bool out_of_memory;
} unpacking;

/* protobuf-c recurses once for each nested message, with no limit. It allocates at each level, so
 * failing here keeps a malformed file from overflowing the stack. */
static void *allocate(void *context, size_t size_bytes) {
  unpacking *state = context;
  if (state->stack_top - (uintptr_t)__builtin_frame_address(0) > MAX_STACK_BYTES)
    return NULL;
  void *memory = loom_arena_alloc(state->arena, size_bytes, 1);
  state->out_of_memory |= memory == NULL;
  return memory;
}

static void leave_to_arena(void *context, void *memory) {
  (void)context;
  (void)memory;
}

loom_status loom_onnx_decode(const loom_text *file, loom_arena *arena,
                             const Onnx__ModelProto **model, loom_error *error) {
  static const char lfs_pointer[] = "version https://git-lfs";
  const char *bytes = loom_text_string(file);
  if (strncmp(bytes, lfs_pointer, strlen(lfs_pointer)) == 0)
    return loom_fail(error, LOOM_BAD_INPUT,
                     "this is a Git LFS pointer, not a model: fetch it with git lfs pull");
  unpacking state = {.arena = arena, .stack_top = (uintptr_t)__builtin_frame_address(0)};
  ProtobufCAllocator allocator = {allocate, leave_to_arena, &state};
  *model = onnx__model_proto__unpack(&allocator, file->length, (const uint8_t *)bytes);
  if (state.out_of_memory)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  if (*model == NULL || (*model)->graph == NULL)
    return loom_fail(error, LOOM_BAD_INPUT,
                     "not an ONNX model, or one that is damaged or cut short");
  return LOOM_OK;
}

loom_status loom_onnx_dtype(int32_t type, loom_dtype *dtype, loom_error *error) {
  /* By ONNX's numbers, in NumPy's words. */
  static const char *const names[] = {"undefined",  "float32", "uint8",  "int8",   "uint16",
                                      "int16",      "int32",   "int64",  "string", "bool",
                                      "float16",    "float64", "uint32", "uint64", "complex64",
                                      "complex128", "bfloat16"};
  if (type < 0 || (size_t)type >= LOOM_COUNT(names))
    return loom_fail(error, LOOM_UNSUPPORTED, "element type %" PRId32 " is not supported", type);
  if (!loom_dtype_parse(names[type], dtype))
    return loom_fail(error, LOOM_UNSUPPORTED, "the element type %s is not supported", names[type]);
  return LOOM_OK;
}

static loom_status read_shape(const Onnx__TensorProto *tensor, loom_shape *shape,
                              loom_error *error) {
  if (tensor->n_dims > LOOM_MAX_RANK)
    return loom_fail(error, LOOM_UNSUPPORTED, "it has more than %d axes", LOOM_MAX_RANK);
  for (size_t axis = 0; axis < tensor->n_dims; axis++)
    shape->extents[shape->rank++] = tensor->dims[axis];
  if (loom_shape_count(shape) < 0)
    return loom_fail(error, LOOM_BAD_INPUT, "its shape is negative or too large");
  return LOOM_OK;
}

/* The elements as the file holds them. Unless raw, each bool takes an int32. */
static ProtobufCBinaryData stored_elements(const Onnx__TensorProto *tensor, loom_dtype dtype) {
  if (tensor->has_raw_data)
    return tensor->raw_data;
  switch (dtype) {
  case LOOM_FLOAT32:
    return (ProtobufCBinaryData){tensor->n_float_data * sizeof(float), (void *)tensor->float_data};
  case LOOM_INT64:
    return (ProtobufCBinaryData){tensor->n_int64_data * sizeof(int64_t),
                                 (void *)tensor->int64_data};
  case LOOM_INT32:
  case LOOM_BOOL:
    break;
  }
  return (ProtobufCBinaryData){tensor->n_int32_data * sizeof(int32_t), (void *)tensor->int32_data};
}

static loom_status copy_tensor(loom_graph *graph, const char *name, const Onnx__TensorProto *tensor,
                               loom_edge **edge, loom_error *error) {
  if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
    return loom_fail(error, LOOM_UNSUPPORTED,
                     "external data is not supported: save the model as one file, with "
                     "onnx.save(onnx.load(PATH), NEW_PATH)");
  loom_dtype dtype = LOOM_FLOAT32;
  loom_shape shape = {0};
  LOOM_TRY(loom_onnx_dtype(tensor->data_type, &dtype, error));
  LOOM_TRY(read_shape(tensor, &shape, error));
  ProtobufCBinaryData stored = stored_elements(tensor, dtype);
  bool wide_bools = dtype == LOOM_BOOL && !tensor->has_raw_data;
  size_t count = (size_t)loom_shape_count(&shape);
  size_t size_bytes = count * (wide_bools ? sizeof(int32_t) : loom_dtype_size(dtype));
  if (stored.len != size_bytes)
    return loom_fail(error, LOOM_BAD_INPUT, "its shape needs %zu bytes of data, but there are %zu",
                     size_bytes, stored.len);
  *edge = loom_graph_constant(graph, name, dtype, &shape);
  LOOM_TRY(graph->builder.status);
  if (dtype != LOOM_BOOL && count > 0)
    memcpy((*edge)->data, stored.data, size_bytes);
  for (size_t i = 0; dtype == LOOM_BOOL && i < count; i++)
    ((bool *)(*edge)->data)[i] = wide_bools ? tensor->int32_data[i] != 0 : stored.data[i] != 0;
  return LOOM_OK;
}

loom_edge *loom_onnx_constant(loom_graph *graph, const char *name,
                              const Onnx__TensorProto *tensor) {
  loom_builder *builder = &graph->builder;
  loom_edge *edge = NULL;
  if (builder->status != LOOM_OK)
    return NULL;
  loom_status status = copy_tensor(graph, name, tensor, &edge, builder->error);
  if (status != LOOM_OK)
    builder->status = loom_fail_at(builder->error, status, "tensor '%s'", name);
  return edge;
}

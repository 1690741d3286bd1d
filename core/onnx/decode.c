/* Unpacks messages with protobuf-c. */
#include "onnx/decode.h"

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

static void *unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes,
                    unpacking *state) {
  state->stack_top = (uintptr_t)__builtin_frame_address(0);
  ProtobufCAllocator allocator = {allocate, leave_to_arena, state};
  return protobuf_c_message_unpack(type, &allocator, bytes.len, bytes.data);
}

loom_status loom_onnx_decode(const loom_text *file, loom_arena *arena,
                             const Onnx__ModelProto **model, loom_error *error) {
  static const char lfs_pointer[] = "version https://git-lfs";
  const char *bytes = loom_text_string(file);
  if (strncmp(bytes, lfs_pointer, strlen(lfs_pointer)) == 0)
    return loom_fail(error, LOOM_BAD_INPUT,
                     "this is a Git LFS pointer, not a model: fetch it with git lfs pull");
  unpacking state = {.arena = arena};
  *model = unpack(&onnx__model_proto__descriptor,
                  (ProtobufCBinaryData){file->length, (uint8_t *)bytes}, &state);
  if (state.out_of_memory)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  if (*model == NULL || (*model)->graph == NULL)
    return loom_fail(error, LOOM_BAD_INPUT,
                     "not an ONNX model, or one that is damaged or cut short");
  return LOOM_OK;
}

void *loom_onnx_unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData bytes,
                       loom_arena *arena) {
  return unpack(type, bytes, &(unpacking){.arena = arena});
}

bool loom_onnx_next_field(const ProtobufCMessage *message, uint32_t field, size_t *position,
                          ProtobufCBinaryData *bytes) {
  while (*position < message->n_unknown_fields) {
    const ProtobufCMessageUnknownField *found = &message->unknown_fields[(*position)++];
    if (found->tag != field || found->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
      continue;
    size_t prefix_bytes = 1; /* the length is still there, as a varint */
    while (found->data[prefix_bytes - 1] & 0x80)
      prefix_bytes++;
    *bytes = (ProtobufCBinaryData){found->len - prefix_bytes, found->data + prefix_bytes};
    return true;
  }
  return false;
}

const char *loom_onnx_domain(const char *domain) {
  return domain == NULL || strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

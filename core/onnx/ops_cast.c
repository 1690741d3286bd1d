/* Changes of element type. */
#include "onnx/elementwise.h"

static loom_edge *convert(loom_onnx_node *node, loom_dtype dtype) {
  loom_edge *x = node->inputs[0];
  if (x->dtype == dtype)
    return x;
  return loom_onnx_map(node, &x->shape,
                       loom_cast(node->builder, dtype, loom_onnx_read(node, x, &x->shape)));
}

static loom_edge *build_cast(loom_onnx_node *node) {
  int64_t type = loom_onnx_int(node, "to", 0);
  LOOM_REQUIRE(node, type > 0 && type <= INT32_MAX, "'to' must name an element type");
  loom_dtype dtype = LOOM_FLOAT32;
  node->builder->status = loom_onnx_dtype((int32_t)type, &dtype, node->builder->error);
  return loom_layer_failed(node->layer) ? NULL : convert(node, dtype);
}

static loom_edge *build_cast_like(loom_onnx_node *node) {
  return convert(node, node->inputs[1]->dtype);
}

/* `saturate` and `round_mode` apply to floats of 8 bits only. */
const loom_onnx_op loom_onnx_cast_ops[] = {
    {"Cast", .since_opset = 6, .inputs = 1, .any_type = true, .ignores = {"saturate", "round_mode"},
     LOOM_ONNX_EACH(build_cast)},
    {"CastLike", .since_opset = 15, .inputs = 2, .any_type = true,
     .ignores = {"saturate", "round_mode"}, LOOM_ONNX_EACH(build_cast_like)},
    {0},
};

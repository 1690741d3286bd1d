/* What exporters write around the operators: functions, branches, external data, odd tensors. */
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "onnx/import.h"
#include "support/compiled.h"
#include "support/onnx_model.h"
#include "support/test.h"

enum { MAX_OUTPUTS = 4 };

static const float x_values[] = {-2, 3};

/* The model has the input x, of two elements, and the output y. */
typedef struct fixture {
  test_model *model, *inner, *other;
  test_compiler *compiler;
  loom_network *network;
  loom_error error;
  void *outputs[MAX_OUTPUTS];
} fixture;

static int set_up(void **state) {
  fixture *self = *state = test_calloc(1, sizeof *self);
  self->model = test_model_create(18);
  self->inner = test_model_create(18);
  self->other = test_model_create(18);
  self->compiler = test_compiler_create();
  test_model_input(self->model, "x", "2");
  test_model_output(self->model, "y");
  return 0;
}

static int tear_down(void **state) {
  fixture *self = *state;
  loom_network_destroy(self->network);
  test_compiler_destroy(self->compiler);
  test_model_destroy(self->model);
  test_model_destroy(self->inner);
  test_model_destroy(self->other);
  test_free(self);
  return 0;
}

#define KEEP(self, item) loom_arena_copy(&(self)->model->arena, &(item), sizeof(item))

static loom_status load_from(fixture *self, const char *path) {
  loom_network_destroy(self->network);
  return loom_onnx_load(path, NULL, &self->network, &self->error);
}

static void assert_refused(fixture *self, const char *path, const char *cause) {
  assert_int_not_equal(load_from(self, path), LOOM_OK);
  assert_contains(self->error.text, cause);
}

static void run_from(fixture *self, const char *path) {
  assert_ok(load_from(self, path), &self->error);
  assert_ok(test_compile_and_run(self->compiler, self->network,
                                 (const void *[]){x_values, x_values}, &self->model->arena,
                                 self->outputs, &self->error),
            &self->error);
}

static void assert_gives(fixture *self, const char *path, float first, float second) {
  run_from(self, path);
  const float *y = self->outputs[0];
  if (y[0] != first || y[1] != second)
    fail_msg("y is %g %g, not %g %g", y[0], y[1], first, second);
}

static Onnx__NodeProto *last_node(const test_model *model) {
  return model->graph.node[model->graph.n_node - 1];
}

static Onnx__TensorProto *add_tensor(fixture *self, const char *name, const char *shape,
                                     int32_t type, const void *data, size_t size_bytes) {
  test_model_weights(self->model, name, shape, 0, 1);
  Onnx__TensorProto *tensor = self->model->graph.initializer[self->model->graph.n_initializer - 1];
  tensor->data_type = type;
  tensor->raw_data = (ProtobufCBinaryData){size_bytes, (uint8_t *)data};
  return tensor;
}

/* A function of `a` and `b` with the attribute `slope`, whose nodes are the body's and give `c`. */
static Onnx__FunctionProto *add_function(fixture *self, const char *name, const test_model *body) {
  static char *inputs[] = {"a", "b"}, *outputs[] = {"c"}, *attributes[] = {"slope"};
  Onnx__FunctionProto function = ONNX__FUNCTION_PROTO__INIT;
  function.name = (char *)name;
  function.n_input = LOOM_COUNT(inputs);
  function.input = inputs;
  function.n_output = function.n_attribute = 1;
  function.output = outputs;
  function.attribute = attributes;
  function.n_node = body->graph.n_node;
  function.node = body->graph.node;
  Onnx__ModelProto *model = &self->model->proto;
  if (model->functions == NULL)
    model->functions = LOOM_NEW(&self->model->arena, Onnx__FunctionProto *, 4);
  return model->functions[model->n_functions++] = KEEP(self, function);
}

static void add_reference(test_model *body, const char *node) {
  test_model_node(body, node);
  last_node(body)->attribute[0]->ref_attr_name = "slope";
}

/* Appends a short string or message as a field that onnx.proto may lack. */
static void add_field(fixture *self, ProtobufCMessage *message, uint32_t tag, const void *data,
                      size_t size_bytes) {
  uint8_t *bytes = LOOM_NEW(&self->model->arena, uint8_t, size_bytes + 1);
  bytes[0] = (uint8_t)size_bytes;
  memcpy(bytes + 1, data, size_bytes);
  ProtobufCMessageUnknownField field = {tag, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, size_bytes + 1,
                                        bytes};
  message->n_unknown_fields = 1;
  message->unknown_fields = KEEP(self, field);
}

static void functions_are_inlined_with_their_attributes(void **state) {
  fixture *self = *state;
  add_reference(self->inner, "x = LeakyRelu a alpha=9.0");
  test_model_node(self->inner, "c = Clip x - b");
  Onnx__FunctionProto *leak = add_function(self, "Leak", self->inner);
  add_reference(self->other, "c = Leak a slope=9.0");
  add_function(self, "Outer", self->other);
  test_model_node(self->model, "h = Outer x slope=0.5");
  test_model_node(self->model, "y = Leak h");
  assert_gives(self, test_model_save(self->model), -0.01F, 3);

  enum { DEFAULT_FIELD = 11 };
  Onnx__AttributeProto fallback = *self->model->graph.node[0]->attribute[0];
  uint8_t bytes[64];
  add_field(self, &leak->base, DEFAULT_FIELD, bytes, onnx__attribute_proto__pack(&fallback, bytes));
  assert_gives(self, test_model_save(self->model), -0.5F, 3);
  self->model->graph.node[0]->attribute[0]->name = "slop";
  assert_refused(self, test_model_save(self->model),
                 "Outer node 'h': its function has no attribute 'slop'");
  self->model->graph.node[0]->n_attribute = 0;
  last_node(self->inner)->op_type = "Odd";
  assert_refused(self, test_model_save(self->model), "Odd ('h/c/c', 'y/c')");
  last_node(self->other)->op_type = "Outer";
  assert_refused(self, test_model_save(self->model), "nest over 64 deep");
}

static void a_call_picks_its_overload(void **state) {
  enum { NODE_FIELD = 8, FUNCTION_FIELD = 13 };
  fixture *self = *state;
  test_model_node(self->inner, "c = Relu a");
  test_model_node(self->other, "c = Mul a a");
  add_function(self, "F", self->inner);
  add_field(self, &add_function(self, "F", self->other)->base, FUNCTION_FIELD, "2", 1);
  test_model_node(self->model, "y = F x");
  assert_gives(self, test_model_save(self->model), 0, 3);
  add_field(self, &last_node(self->model)->base, NODE_FIELD, "2", 1);
  assert_gives(self, test_model_save(self->model), 4, 9);
}

static void only_the_branch_taken_must_be_supported(void **state) {
  fixture *self = *state;
  bool condition = true;
  add_tensor(self, "condition", "", ONNX__TENSOR_PROTO__DATA_TYPE__BOOL, &condition, 1);
  test_model_node(self->inner, "z = Mul x x");
  test_model_node(self->other, "z = Odd x");
  test_model_node(self->model, "y = If condition then_branch=0 else_branch=0");
  test_model *branches[] = {self->inner, self->other};
  for (size_t i = 0; i < LOOM_COUNT(branches); i++) {
    test_model_output(branches[i], "z");
    last_node(self->model)->attribute[i]->type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__GRAPH;
    last_node(self->model)->attribute[i]->g = &branches[i]->graph;
  }
  assert_gives(self, test_model_save(self->model), 4, 9);
  condition = false;
  assert_refused(self, test_model_save(self->model), "Odd ('z')");
  last_node(self->other)->op_type = "Relu";
  assert_gives(self, test_model_save(self->model), 0, 3);
}

static void unneeded_nodes_and_inputs_do_no_harm(void **state) {
  fixture *self = *state;
  test_model_input(self->model, "unused \"*/\n", "2");
  test_model_input(self->model, "w", "2");
  add_tensor(self, "w", "2", ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT, (float[]){10, 20}, 8);
  add_tensor(self, "text", "2", ONNX__TENSOR_PROTO__DATA_TYPE__STRING, "", 0);
  test_model_node(self->model, "odd = Odd x text");
  test_model_node(self->model, "odder = Relu odd");
  test_model_node(self->model, "y = Add x w");
  assert_gives(self, test_model_save(self->model), 8, 23);
  assert_int_equal(self->network->input_count, 2);
}

static void inputs_and_outputs_may_be_empty(void **state) {
  fixture *self = *state;
  test_model_input(self->model, "none", "0 2");
  test_model_node(self->model, "y = Add x none");
  test_model_output(self->model, "none");
  run_from(self, test_model_save(self->model));
  assert_int_equal(self->network->call_count, 0);
  const loom_value *y = &self->network->values[self->network->outputs[0]];
  assert_true(loom_shape_equal(&y->shape, &(loom_shape){2, {0, 2}}));
  assert_string_equal(self->network->values[self->network->outputs[1]].name, "none");
}

static void a_constant_of_another_type_may_feed_a_cast(void **state) {
  const struct {
    int32_t type;
    const void *data;
    size_t size_bytes;
    float expected[2];
  } rows[] = {
      {ONNX__TENSOR_PROTO__DATA_TYPE__DOUBLE, (double[]){0.1, -1e300}, 16, {0.1F, -INFINITY}},
      {ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT16, (uint16_t[]){0xfbff, 1}, 4, {-65504, 0x1p-24F}},
      {ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT16, (uint16_t[]){0x7c00, 0x3e00}, 4, {INFINITY, 1.5F}},
      {ONNX__TENSOR_PROTO__DATA_TYPE__BFLOAT16, (uint16_t[]){0xc020, 0}, 4, {-2.5F, 0}},
      {ONNX__TENSOR_PROTO__DATA_TYPE__INT8, (int8_t[]){-128, 127}, 2, {-128, 127}},
      {ONNX__TENSOR_PROTO__DATA_TYPE__UINT8, (uint8_t[]){255, 1}, 2, {255, 1}},
  };
  fixture *self = *state;
  Onnx__TensorProto *tensor = add_tensor(self, "w", "2", 0, NULL, 0);
  test_model_node(self->model, "y = Cast w to=1");
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    tensor->data_type = rows[i].type;
    tensor->raw_data = (ProtobufCBinaryData){rows[i].size_bytes, (uint8_t *)rows[i].data};
    assert_gives(self, test_model_save(self->model), rows[i].expected[0], rows[i].expected[1]);
  }
  tensor->has_raw_data = false;
  tensor->data_type = ONNX__TENSOR_PROTO__DATA_TYPE__INT8;
  tensor->n_int32_data = 2;
  tensor->int32_data = (int32_t[]){-3, 4};
  assert_gives(self, test_model_save(self->model), -3, 4);
}

static void a_mask_of_bytes_may_be_moved_before_its_cast(void **state) {
  fixture *self = *state;
  add_tensor(self, "mask", "2 2", ONNX__TENSOR_PROTO__DATA_TYPE__UINT8, (uint8_t[]){1, 0, 0, 200},
             4);
  test_model_integers(self->model, "one", "1", "1");
  test_model_node(self->model, "top bottom = Split mask num_outputs=2");
  test_model_node(self->model, "row = Squeeze bottom");
  test_model_node(self->model, "end = Shape row");
  test_model_node(self->model, "last = Slice row one end");
  test_model_node(self->model, "wide = Expand last end");
  test_model_node(self->model, "factor = Cast wide to=1");
  test_model_node(self->model, "y = Mul x factor");
  assert_gives(self, test_model_save(self->model), -400, 600);
  /* A sum of bytes would have to wrap. */
  test_model_node(self->model, "twice = Add wide wide");
  test_model_output(self->model, "twice");
  assert_refused(self, test_model_save(self->model), "'wide' is uint8");
}

static void a_sparse_initializer_is_filled_with_zeros(void **state) {
  fixture *self = *state;
  int64_t index = 1, extent = 2;
  Onnx__SparseTensorProto sparse = ONNX__SPARSE_TENSOR_PROTO__INIT, *list = &sparse;
  sparse.values = add_tensor(self, "w", "1", ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT, &(float){5}, 4);
  sparse.indices = add_tensor(self, "at", "1", ONNX__TENSOR_PROTO__DATA_TYPE__INT64, &index, 8);
  sparse.n_dims = self->model->graph.n_sparse_initializer = 1;
  sparse.dims = &extent;
  self->model->graph.sparse_initializer = &list;
  self->model->graph.n_initializer = 0;
  test_model_node(self->model, "y = Add x w");
  assert_gives(self, test_model_save(self->model), -2, 8);
  index = 2;
  assert_refused(self, test_model_save(self->model), "tensor 'w': index 0 is out of range");
}

static const char *path_of(fixture *self, const char *name) {
  return loom_arena_format(&self->model->arena, "%s/%s", self->compiler->folder, name);
}

/* Saves the model as `name`, with its first initializer's data at that place. */
static const char *save_external(fixture *self, const char *name, const char *location,
                                 const char *offset, const char *length) {
  const char *pairs[][2] = {{"location", location}, {"offset", offset}, {"length", length}};
  Onnx__TensorProto *tensor = self->model->graph.initializer[0];
  tensor->has_data_location = true;
  tensor->data_location = ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL;
  tensor->external_data =
      LOOM_NEW(&self->model->arena, Onnx__StringStringEntryProto *, LOOM_COUNT(pairs));
  tensor->n_external_data = LOOM_COUNT(pairs);
  for (size_t i = 0; i < LOOM_COUNT(pairs); i++) {
    Onnx__StringStringEntryProto entry = ONNX__STRING_STRING_ENTRY_PROTO__INIT;
    entry.key = (char *)pairs[i][0];
    entry.value = (char *)pairs[i][1];
    tensor->external_data[i] = KEEP(self, entry);
  }
  assert_int_equal(rename(test_model_save(self->model), path_of(self, name)), 0);
  return path_of(self, name);
}

static void external_data_comes_only_from_the_models_folder(void **state) {
  static const float stored[] = {1, 10, 20};
  fixture *self = *state;
  const char *const rows[][4] = {
      {"../data", "4", "8", "'../data': the path must be relative"},
      {path_of(self, "in/data"), "4", "8", "the path must be relative"},
      {"link", "4", "8", "'link': it leads out of the model's folder"},
      {"up/data", "4", "8", "it leads out of the model's folder"},
      {"lost", "4", "8", "'lost': cannot read: No such file"},
      {"pipe", "0", "8", "no plain file"},
      {"data", "5", "8", "it has 12 bytes, too few for 8 at offset 5"},
      {"data", "9223372036854775807", "8", "too few"},
      {"data", "-4", "8", "the offset '-4' is no number"},
      {"data", "0", "12", "the shape needs 8 bytes, but the length is 12"},
  };
  test_model_weights(self->model, "w", "2", 0, 1);
  test_model_node(self->model, "y = Add x w");
  assert_ok(loom_folder_make(path_of(self, "in"), &self->error), &self->error);
  assert_ok(loom_file_write(path_of(self, "data"), stored, sizeof stored, &self->error),
            &self->error);
  assert_int_equal(link(path_of(self, "data"), path_of(self, "in/data")), 0);
  assert_int_equal(symlink("../data", path_of(self, "in/link")), 0);
  assert_int_equal(symlink("..", path_of(self, "in/up")), 0);
  assert_int_equal(mkfifo(path_of(self, "in/pipe"), 0600), 0);
  for (size_t i = 0; i < LOOM_COUNT(rows); i++)
    assert_refused(self, save_external(self, "in/m.onnx", rows[i][0], rows[i][1], rows[i][2]),
                   rows[i][3]);
  assert_gives(self, save_external(self, "in/m.onnx", "./data", "4", "8"), 8, 23);

  /* As in a download cache: the model and its data are links into one folder. */
  assert_int_equal(
      symlink(save_external(self, "blob", "link", "4", "8"), path_of(self, "in/cached.onnx")), 0);
  assert_gives(self, path_of(self, "in/cached.onnx"), 8, 23);
  loom_folder_remove(path_of(self, "in"));
}

static void a_large_broadcast_is_not_stored(void **state) {
  fixture *self = *state;
  test_model_integers(self->model, "shape", "3", "1000 1000 2");
  test_model_node(self->model, "zeros = ConstantOfShape shape");
  test_model_node(self->model, "y = Add zeros x");
  assert_gives(self, test_model_save(self->model), -2, 3);
  assert_in_range(self->network->arena.held_bytes, 0, 1000000);
}

static void a_moved_weight_is_held_once(void **state) {
  enum { DEPTH = 3, ROWS = 501, COLUMNS = 333 };
  fixture *self = *state;
  const float *w = test_model_weights(self->model, "w", "3 501 333", -1, 1);
  test_model_node(self->model, "same = Identity w");
  test_model_node(self->model, "t = Transpose w perm=[1,0,2]");
  test_model_node(self->model, "u = Transpose same perm=[1,0,2]");
  test_model_node(self->model, "v = Add t u");
  test_model_node(self->model, "y = Transpose v perm=[1,2,0]");
  run_from(self, test_model_save(self->model));
  assert_in_range(self->network->arena.held_bytes, 0, 5 * DEPTH * ROWS * COLUMNS);
  const float *y = self->outputs[0];
  for (int i = 0; i < DEPTH * ROWS * COLUMNS; i++) {
    int plane = i / (ROWS * COLUMNS), row = i / COLUMNS % ROWS, column = i % COLUMNS;
    assert_true(y[(plane * COLUMNS + column) * ROWS + row] == 2 * w[i]);
  }
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
  const struct CMUnitTest tests[] = {
      TEST(functions_are_inlined_with_their_attributes),
      TEST(a_call_picks_its_overload),
      TEST(only_the_branch_taken_must_be_supported),
      TEST(unneeded_nodes_and_inputs_do_no_harm),
      TEST(inputs_and_outputs_may_be_empty),
      TEST(a_constant_of_another_type_may_feed_a_cast),
      TEST(a_mask_of_bytes_may_be_moved_before_its_cast),
      TEST(a_sparse_initializer_is_filled_with_zeros),
      TEST(external_data_comes_only_from_the_models_folder),
      TEST(a_large_broadcast_is_not_stored),
      TEST(a_moved_weight_is_held_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

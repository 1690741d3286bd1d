/* Operators that move, pick and resample elements, where ONNX's own cases leave gaps. Each model is
 * both evaluated and compiled. */
#include <math.h>
#include <stdlib.h>

#include "onnx/import.h"
#include "support/compiled.h"
#include "support/onnx_model.h"
#include "support/test.h"

enum { MAX_INPUTS = 4, MAX_VALUES = 256 };

typedef struct trial {
  test_model *model;
  int input_count;
  const void *inputs[MAX_INPUTS];
} trial;

/* Lines are joined by ';'. One is a node, or "KIND NAME SHAPE : VALUES", where KIND is input, real
 * or int. The output is y, given as "SHAPE : VALUES", or else `result` is a part of the error. */
typedef struct row {
  int opset;
  const char *lines, *result;
} row;

static size_t read_values(const char *text, float *values) {
  for (size_t count = 0;; count++) {
    char *end = NULL;
    float value = strtof(text, &end);
    if (end == text)
      return count;
    values[count] = value;
    text = end;
  }
}

static void add_line(trial *t, char *line) {
  line += strspn(line, " ");
  if (strchr(line, ':') == NULL) {
    test_model_node(t->model, line);
    return;
  }
  const char *kind = strsep(&line, " "), *name = strsep(&line, " "), *shape = strsep(&line, ":");
  if (strcmp(kind, "int") == 0) {
    test_model_integers(t->model, name, shape, line);
  } else if (strcmp(kind, "real") == 0) {
    read_values(line, test_model_weights(t->model, name, shape, 0, 0));
  } else {
    float *values = test_model_noise(t->model, MAX_VALUES);
    read_values(line, values);
    test_model_input(t->model, name, shape);
    t->inputs[t->input_count++] = values;
  }
}

static trial start(int opset, const char *lines) {
  trial t = {.model = test_model_create(opset)};
  for (char *rest = (char *)loom_arena_format(&t.model->arena, "%s", lines); rest != NULL;)
    add_line(&t, strsep(&rest, ";"));
  test_model_output(t.model, "y");
  return t;
}

static void compare(const char *what, const float *got, const float *expected, int64_t count) {
  for (int64_t i = 0; i < count; i++)
    if (got[i] != expected[i] && !(fabsf(got[i] - expected[i]) <= 1e-5F * (1 + fabsf(expected[i]))))
      fail_msg("%s: element %d is %g, not %g", what, (int)i, got[i], expected[i]);
}

static loom_network *load(const trial *t) {
  loom_network *network = NULL;
  loom_error error;
  assert_ok(loom_onnx_load(test_model_save(t->model), NULL, &network, &error), &error);
  return network;
}

static void finish(const test_compiler *compiler, const trial *t, const char *what,
                   const loom_shape *shape, const float *expected) {
  loom_network *network = load(t);
  if (!loom_shape_equal(&network->values[network->outputs[0]].shape, shape))
    fail_msg("%s: the shape is wrong", what);
  int64_t count = loom_shape_count(shape);
  void *got = test_model_noise(t->model, (size_t)count + 1);
  loom_error error;
  assert_ok(loom_network_evaluate(network, t->inputs, &got, &error), &error);
  compare(what, got, expected, count);
  assert_ok(test_compile_and_run(compiler, network, t->inputs, &t->model->arena, &got, &error),
            &error);
  compare(what, got, expected, count);
  loom_network_destroy(network);
  test_model_destroy(t->model);
}

static void check_rows(void **state, const row *rows, size_t count) {
  for (const row *tested = rows; tested < rows + count; tested++) {
    float values[MAX_VALUES];
    loom_shape shape = {.rank = (int)read_values(tested->result, values)};
    for (int axis = 0; axis < shape.rank; axis++)
      shape.extents[axis] = (int64_t)values[axis];
    assert_int_equal(read_values(strchr(tested->result, ':') + 1, values),
                     loom_shape_count(&shape));
    trial t = start(tested->opset, tested->lines);
    finish(*state, &t, tested->lines, &shape, values);
  }
}

#define LIST "input x 5 : 1 2 3 4 5;"
#define MATRIX "input x 2 3 : 1 2 3 4 5 6;"
#define NEGATIVES "input x 1 1 3 : -3 -6 -9;"
#define LINE "input x 1 1 4 : 0 4 8 16;"
/* Indices that are known only at run time, as i. */
#define INDICES(tensor) "input f " tensor "; i = Cast f to=7;"

static void gathers_count_from_the_end_and_never_leave_their_tensor(void **state) {
  static const row rows[] = {
      {13, LIST INDICES("4 : -1 -5 2 -2") "y = Gather x i", "4 : 5 1 3 4"},
      {13, LIST INDICES("4 : 5 -6 1e30 -1e30") "y = Gather x i", "4 : 5 1 5 1"},
      {13, LIST "input f 2 : -2 2e9; i = Cast f to=6; y = Gather x i", "2 : 4 5"},
      {13, "real x 3 2 : 1 2 3 4 5 6;" INDICES("1 2 : -1 0") "y = Gather x i", "1 2 2 : 5 6 1 2"},
      {13, MATRIX "int i : -1; y = Gather x i axis=1", "2 : 3 6"},
      {13, LIST "int i 2 2 : 4 2 3 1; y = Gather x i", "2 2 : 5 3 4 2"},
      {13, LIST "int i 2 2 : 4 2 3 0; y = Gather x i", "2 2 : 5 3 4 1"},
      {13, MATRIX "int i 0 :; y = Gather x i", "0 3 :"},
      {13, MATRIX INDICES("1 2 : 7 -3") "y = GatherElements x i axis=-1", "1 2 : 3 1"},
      {13, MATRIX INDICES("2 2 : -1 9 -9 1") "y = GatherND x i", "2 : 6 2"},
      {13, MATRIX INDICES("2 1 : -1 0") "y = GatherND x i batch_dims=1", "2 : 3 4"},
      {13, MATRIX INDICES("2 : 99 -4") "y = ReverseSequence x i batch_axis=0 time_axis=1",
       "2 3 : 3 2 1 4 5 6"},
      {11, INDICES("3 : -1 2 0") "int d : 2; real v 2 : 5 7; y = OneHot i d v",
       "3 2 : 5 7 5 5 7 5"},
      {9, INDICES("2 : -1 1") "int d : 2; real v 2 : 5 7; y = OneHot i d v", "2 2 : 5 5 5 7"},
  };
  check_rows(state, rows, LOOM_COUNT(rows));
}

#define UPDATES "input u 3 : 10 20 30;"

static void scatters_agree_for_slices_tables_and_searches(void **state) {
  static const row rows[] = {
      {18, LIST UPDATES "int i 3 1 : 0 2 4; y = ScatterND x i u", "5 : 10 2 20 4 30"},
      {18, LIST UPDATES "int i 3 1 : 1 2 3; y = ScatterND x i u reduction=add", "5 : 1 12 23 34 5"},
      {18, LIST UPDATES "int i 3 1 : 1 -1 1; y = ScatterND x i u", "5 : 1 30 3 4 20"},
      {18, LIST UPDATES "int i 3 1 : 1 -1 1; y = ScatterND x i u reduction=mul",
       "5 : 1 600 3 4 100"},
      {18, LIST UPDATES INDICES("3 1 : 1 99 1") "y = ScatterND x i u", "5 : 1 30 3 4 20"},
      {18, LIST UPDATES INDICES("3 : 1 -1 1") "y = ScatterElements x i u reduction=max",
       "5 : 1 30 3 4 20"},
      {18, MATRIX UPDATES "int i 1 : 1; y = ScatterND x i u", "2 3 : 1 2 3 10 20 30"},
      {18, MATRIX "input u 1 2 : 8 9;" INDICES("1 2 : 1 0") "y = ScatterElements x i u",
       "2 3 : 1 9 3 8 5 6"},
  };
  check_rows(state, rows, LOOM_COUNT(rows));
}

#define LEAST "-9223372036854775808"
#define MOST "9223372036854775807"

static void slices_take_any_bounds_and_may_be_empty(void **state) {
  static const row rows[] = {
      {13, LIST "int s 1 : -1; int e 1 : " LEAST "; int d 1 : -2; y = Slice x s e - d",
       "3 : 5 3 1"},
      {13, LIST "int s 1 : " MOST "; int e 1 : " LEAST "; y = Slice x s e - e", "1 : 5"},
      {13, LIST "int s 1 : " LEAST "; int e 1 : " MOST "; y = Slice x s e - e", "1 : 1"},
      {9, MATRIX "y = Slice x starts=[2] ends=[1] axes=[1]", "2 0 :"},
      {9, MATRIX "e = Slice x starts=[9] ends=[9]; y = Concat e x e axis=0", "2 3 : 1 2 3 4 5 6"},
      {9, MATRIX "e = Slice x starts=[9] ends=[9]; t = Transpose e; y = Flatten t axis=2", "0 1 :"},
      {9, LIST "e = Slice x starts=[3] ends=[3]; y = Pad e pads=[1,1] value=7.0", "2 : 7 7"},
      {18, LIST "a b y = Split x num_outputs=3", "1 : 5"},
      {13, LIST "int s 3 : 2 0 3; a e b = Split x s; y = Concat b e a axis=0", "5 : 3 4 5 1 2"},
      {18, LIST "int s 1 : 2; y = CenterCropPad x s", "2 : 2 3"},
      {18, LIST "int s 1 : 8; y = CenterCropPad x s", "8 : 0 1 2 3 4 5 0 0"},
      {14, MATRIX INDICES(": 1e30") "y = Trilu x i upper=0", "2 3 : 1 2 3 4 5 6"},
      {14, MATRIX INDICES(": 1") "y = Trilu x i", "2 3 : 0 2 3 0 0 6"},
      {28, "input x 1 2 2 2 : 1 2 3 4 5 6 7 8; y = SpaceToDepth x blocksize=2 mode=CRD",
       "1 8 1 1 : 1 2 3 4 5 6 7 8"},
  };
  check_rows(state, rows, LOOM_COUNT(rows));
}

static void padding_keeps_its_own_values_before_a_pool(void **state) {
  static const row rows[] = {
      {10, NEGATIVES "p = Pad x pads=[0,0,1,0,0,1]; y = MaxPool p kernel_shape=[2]",
       "1 1 4 : 0 -3 -6 0"},
      {10, NEGATIVES "y = MaxPool x kernel_shape=[2] pads=[1,1]", "1 1 4 : -3 -3 -6 -9"},
      {10, NEGATIVES "p = Pad x pads=[0,0,1,0,0,1]; y = AveragePool p kernel_shape=[3]",
       "1 1 3 : -3 -6 -5"},
      {10, NEGATIVES "y = AveragePool x kernel_shape=[3] pads=[1,1]", "1 1 3 : -4.5 -6 -7.5"},
      {19, NEGATIVES "y = AveragePool x kernel_shape=[2] dilations=[2] auto_pad=SAME_UPPER",
       "1 1 3 : -6 -6 -6"},
      {12,
       "input x 1 1 2 : -inf -inf; m i = MaxPool x kernel_shape=[2] pads=[1,1]; y = Cast i to=1",
       "1 1 3 : 0 0 1"},
      {18, LINE "y = LpPool x kernel_shape=[2] p=1 strides=[3] ceil_mode=1", "1 1 2 : 4 16"},
      {18, "input x 1 1 3 : -3 4 -5; y = GlobalLpPool x p=3", "1 1 1 : 6"},
      {19, LIST "int p 2 : -2 6; y = Pad x p mode=reflect", "9 : 3 4 5 4 3 4 5 4 3"},
      {19, LIST "int p 2 : 4 -2; y = Pad x p mode=wrap", "7 : 3 1 2 3 1 2 3"},
      {19, LIST "input v : 9; int p 2 : 1 -3; y = Pad x p v", "3 : 9 1 2"},
  };
  check_rows(state, rows, LOOM_COUNT(rows));
}

static void resampling_follows_each_opset(void **state) {
  static const row rows[] = {
      {9, LINE "real s 3 : 1 1 2; y = Upsample x s mode=linear", "1 1 8 : 0 2 4 6 8 12 16 16"},
      {13, LINE "real s 3 : 1 1 2; y = Resize x - s mode=linear", "1 1 8 : 0 1 3 5 7 10 14 16"},
      {18, LINE "int s 1 : 2; y = Resize x - - s axes=[-1] mode=linear antialias=1",
       "1 1 2 : 2.5 11.5"},
      {18,
       LINE "int s 1 : 1; y = Resize x - - s axes=[2] mode=linear antialias=1 exclude_outside=1",
       "1 1 1 : 6.833333"},
      {18, MATRIX "int s 2 : 1 9; y = Resize x - - s keep_aspect_ratio_policy=not_larger",
       "1 2 : 1 3"},
      {19,
       LINE "real s 1 : 0.625; y = Resize x - s axes=[2] mode=linear "
            "coordinate_transformation_mode=half_pixel_symmetric",
       "1 1 2 : 2.8 10.4"},
      {18,
       LIST "real r 2 : 1.5 -0.5; int s 1 : 5; y = Resize x r - s extrapolation_value=9.0 "
            "coordinate_transformation_mode=tf_crop_and_resize",
       "5 : 9 5 3 1 9"},
      {20, "input x 1 1 2 : inf 4; input g 1 3 1 : -1e30 1 inf; y = GridSample x g",
       "1 1 3 : 0 2 0"},
      {20, "input t 1 2 3 : 1 0 5 0 2 0; int s 4 : 1 1 2 2; y = AffineGrid t s",
       "1 2 2 2 : 4.5 -1 5.5 -1 4.5 1 5.5 1"},
  };
  check_rows(state, rows, LOOM_COUNT(rows));
}

static void a_concat_takes_more_inputs_than_a_layer(void **state) {
  enum { PARTS = 70 };
  trial t = start(13, "input x 1 : 99");
  const char *parts = "";
  float expected[PARTS + 1] = {[PARTS] = 99};
  for (int i = 0; i < PARTS; i++) {
    const char *name = loom_arena_format(&t.model->arena, "c%d", i);
    expected[i] = *test_model_weights(t.model, name, "1", -1, 1);
    parts = loom_arena_format(&t.model->arena, "%s%s ", parts, name);
  }
  test_model_node(t.model, loom_arena_format(&t.model->arena, "y = Concat %sx axis=0", parts));
  finish(*state, &t, "concat", &(loom_shape){1, {PARTS + 1}}, expected);
}

typedef struct window {
  int size, stride, dilation, before, after, extra;
} window;

enum { GROUPS = 2, GROUP_INPUTS = 3, GROUP_OUTPUTS = 5, HEIGHT = 3, WIDTH = 4 };

static int spread_extent(const window *axis, int extent) {
  return (extent - 1) * axis->stride + (axis->size - 1) * axis->dilation + 1 + axis->extra -
         axis->before - axis->after;
}

/* Adds one input plane, times one filter, to one output plane. */
static void spread_plane(const window *down, const window *across, const float *x,
                         const float *filter, float *y) {
  int height = spread_extent(down, HEIGHT), width = spread_extent(across, WIDTH);
  for (int pixel = 0; pixel < HEIGHT * WIDTH; pixel++) {
    for (int tap = 0; tap < down->size * across->size; tap++) {
      int i = pixel / WIDTH * down->stride + tap / across->size * down->dilation - down->before;
      int j =
          pixel % WIDTH * across->stride + tap % across->size * across->dilation - across->before;
      if (i >= 0 && i < height && j >= 0 && j < width)
        y[i * width + j] += x[pixel] * filter[tap];
    }
  }
}

static void check_transposed_conv(void **state, const window *down, const window *across) {
  trial t = start(13, "input x 1 6 3 4 :");
  loom_arena *arena = &t.model->arena;
  const float *w = test_model_weights(
      t.model, "w", loom_arena_format(arena, "6 5 %d %d", down->size, across->size), -1, 1);
  const float *bias = test_model_weights(t.model, "b", "10", -1, 1);
  const char *node = loom_arena_format(
      arena,
      "y = ConvTranspose x w b group=2 strides=[%d,%d] dilations=[%d,%d] pads=[%d,%d,%d,%d] "
      "output_padding=[%d,%d]",
      down->stride, across->stride, down->dilation, across->dilation, down->before, across->before,
      down->after, across->after, down->extra, across->extra);
  test_model_node(t.model, node);
  int64_t height = spread_extent(down, HEIGHT), width = spread_extent(across, WIDTH);
  loom_shape shape = {4, {1, (int64_t)GROUPS * GROUP_OUTPUTS, height, width}};
  float *y = test_model_noise(t.model, (size_t)loom_shape_count(&shape));
  for (int64_t i = 0; i < loom_shape_count(&shape); i++)
    y[i] = bias[i / (height * width)];
  for (int64_t filter = 0; filter < shape.extents[1] * GROUP_INPUTS; filter++) {
    int64_t input = filter / GROUP_OUTPUTS;
    int64_t output = input / GROUP_INPUTS * GROUP_OUTPUTS + filter % GROUP_OUTPUTS;
    spread_plane(down, across, (const float *)t.inputs[0] + input * HEIGHT * WIDTH,
                 w + filter * down->size * across->size, y + output * height * width);
  }
  finish(*state, &t, node, &shape, y);
}

static void transposed_convs_equal_plain_loops(void **state) {
  static const window windows[] = {{2, 2, 1, 0, 0, 0}, {4, 2, 1, 1, 1, 0}, {3, 2, 1, 1, 1, 1},
                                   {3, 1, 2, 0, 2, 0}, {1, 3, 1, 0, 0, 2}, {5, 3, 2, 4, 0, 1},
                                   {3, 4, 2, 1, 2, 3}, {4, 5, 3, 2, 1, 0}};
  for (size_t i = 0; i < LOOM_COUNT(windows); i++)
    check_transposed_conv(state, &windows[i], &windows[(i + 3) % LOOM_COUNT(windows)]);
}

static void a_transposed_conv_multiplies_each_input_and_weight_once(void **state) {
  trial t = start(13, "input x 1 6 3 4 :; real w 6 5 2 2 :; y = ConvTranspose x w strides=[2,2]");
  loom_network *network = load(&t);
  double flops = 0;
  for (int i = 0; i < network->task_count; i++)
    flops += loom_compute_flops(&network->tasks[i].compute);
  assert_int_equal((int)flops, 2 * (6 * 3 * 4) * (5 * 2 * 2));
  loom_network_destroy(network);
  test_model_destroy(t.model);
}

static void what_cannot_be_done_is_named(void **state) {
  static const row rows[] = {
      {13, LIST "int i 2 : 0 -6; y = Gather x i", "index -6 is out of range for an extent of 5"},
      {13, LIST "y = Gather x x", "'x' must hold integers"},
      {13, MATRIX "int i 3 1 : 0 0 0; y = GatherElements x i axis=1",
       "indices of 3x1 do not fit data of 2x3"},
      {13, LIST "int i 2 : 0 0; y = GatherND x i", "an extent from 1 to 1"},
      {13, LIST "int i 2 1 : 0 1; y = ScatterND x i x", "the updates must be float32 of 2"},
      {13, LIST "int s 1 : 0; y = Slice x s s s s", "a step cannot be 0"},
      {13, LIST INDICES("1 : 0") "y = Slice x i i", "--const"},
      {13, LIST "int s 2 : 2 2; y z = Split x s", "'split' must add up to 5"},
      {13, LIST "y z = Split x", "5 does not split into 2 equal parts"},
      {13, LIST "int p 2 : -5 1; y = Pad x p mode=edge", "nothing is left of axis 0"},
      {13, LIST "int p 2 : 1 1; y = Pad x p mode=mirror", "unknown mode 'mirror'"},
      {13, LIST "int r 1 : -1; y = Tile x r", "'repeats' cannot hold -1"},
      {13, LIST "y = Resize x", "one of 'scales' and 'sizes'"},
      {13, LIST "real s 1 : nan; y = Resize x - s", "'scales' cannot hold nan"},
      {13, LIST "real s 1 : 0.5; y = Resize x - s coordinate_transformation_mode=align_corners",
       "no whole extent"},
      {13, LINE "real w 1 1 1 : 1; y = ConvTranspose x w strides=[2] auto_pad=SAME_UPPER",
       "a window shorter than its stride"},
      {13, LINE "real w 1 1 1 : 1; y = ConvTranspose x w pads=[2,2]", "leaves nothing of axis 2"},
  };
  for (size_t i = 0; i < LOOM_COUNT(rows); i++) {
    trial t = start(rows[i].opset, rows[i].lines);
    loom_network *network = NULL;
    loom_error error = {{0}};
    assert_int_not_equal(loom_onnx_load(test_model_save(t.model), NULL, &network, &error), LOOM_OK);
    assert_contains(error.text, rows[i].result);
    assert_contains(error.text, "node 'y'");
    test_model_destroy(t.model);
  }
}

static int create_compiler(void **state) {
  *state = test_compiler_create();
  return 0;
}

static int destroy_compiler(void **state) {
  test_compiler_destroy(*state);
  return 0;
}

static void pytorch_aligns_the_corners_of_the_rounded_extent(void **state) {
  trial t = start(13, LINE "real s 3 : 1 1 0.8; y = Resize x - s mode=linear "
                           "coordinate_transformation_mode=align_corners");
  t.model->proto.producer_name = "pytorch";
  finish(*state, &t, "align_corners", &(loom_shape){3, {1, 1, 3}}, (float[]){0, 6, 16});
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(pytorch_aligns_the_corners_of_the_rounded_extent),
      cmocka_unit_test(gathers_count_from_the_end_and_never_leave_their_tensor),
      cmocka_unit_test(scatters_agree_for_slices_tables_and_searches),
      cmocka_unit_test(slices_take_any_bounds_and_may_be_empty),
      cmocka_unit_test(padding_keeps_its_own_values_before_a_pool),
      cmocka_unit_test(resampling_follows_each_opset),
      cmocka_unit_test(a_concat_takes_more_inputs_than_a_layer),
      cmocka_unit_test(transposed_convs_equal_plain_loops),
      cmocka_unit_test(a_transposed_conv_multiplies_each_input_and_weight_once),
      cmocka_unit_test(what_cannot_be_done_is_named),
  };
  return cmocka_run_group_tests(tests, create_compiler, destroy_compiler);
}

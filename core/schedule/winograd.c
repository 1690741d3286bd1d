/* The winograd step. Tiles of the data are transformed down and then across, multiplied with the
 * transformed filters point by point, and transformed back down and across. Each pass is a stage,
 * and the last is the stage that was rewritten. A pass picks its matrix's row by a chain of
 * selects, which unrolling resolves. */
#include "base/numbers.h"
#include "schedule/actions.h"
#include "schedule/sliding.h"
#include "schedule/steps.h"

enum { ADDED_STAGES = 5 };

typedef struct rewrite {
  loom_schedule *schedule;
  loom_builder *builder;
  loom_stage *stage;
  loom_sliding sliding;
  loom_toom_cook matrices;
  int points, tile;
  int64_t tiles[2];
} rewrite;

/* An element's indices. */
typedef struct point {
  int rank;
  const loom_expr *at[LOOM_MAX_RANK];
} point;

static point own_point(const rewrite *w, int rank) {
  point made = {.rank = rank};
  for (int axis = 0; axis < rank; axis++)
    made.at[axis] = loom_variable(w->builder, axis);
  return made;
}

static void insert_index(point *indices, int place, const loom_expr *index) {
  for (int axis = indices->rank++; axis > place; axis--)
    indices->at[axis] = indices->at[axis - 1];
  indices->at[place] = index;
}

static void remove_index(point *indices, int place) {
  indices->rank--;
  for (int axis = place; axis < indices->rank; axis++)
    indices->at[axis] = indices->at[axis + 1];
}

static void insert_extent(loom_shape *shape, int place, int64_t extent) {
  for (int axis = shape->rank++; axis > place; axis--)
    shape->extents[axis] = shape->extents[axis - 1];
  shape->extents[place] = extent;
}

static const loom_expr *read_at(const rewrite *w, int tensor, const point *indices) {
  return loom_read(w->builder, LOOM_FLOAT32, tensor, 0, indices->rank, indices->at);
}

static const loom_expr *place_in_tile(const rewrite *w, const loom_expr *tile, int64_t offset) {
  loom_builder *builder = w->builder;
  return loom_add(builder, loom_mul(builder, tile, loom_index(builder, w->tile)),
                  loom_index(builder, offset));
}

/* `sum` may be NULL, for none. */
static const loom_expr *add_multiple(const rewrite *w, const loom_expr *sum, double factor,
                                     const loom_expr *term) {
  if (factor == 0)
    return sum;
  if (sum != NULL && factor == -1)
    return loom_sub(w->builder, sum, term);
  term = factor == 1 ? term : loom_mul(w->builder, loom_real(w->builder, factor), term);
  return sum != NULL ? loom_add(w->builder, sum, term) : term;
}

/* The rows of opposite points share their even and their odd part, but for a factor. */
static const loom_expr *data_row(const rewrite *w, int row, const loom_expr *const *terms) {
  const double *factors = w->matrices.data[row];
  const loom_expr *sum = NULL;
  int top = w->points - 1;
  while (factors[top] == 0)
    top--;
  for (int first = top; first >= top - 1; first--) {
    const loom_expr *part = NULL;
    double lead = 0;
    for (int i = first; i >= 0; i -= 2) {
      lead = lead == 0 ? factors[i] : lead;
      part = lead == 0 ? NULL : add_multiple(w, part, factors[i] / lead, terms[i]);
    }
    sum = add_multiple(w, sum, lead, part);
  }
  return sum;
}

/* The rows share the sums and differences of opposite points. */
static const loom_expr *result_row(const rewrite *w, int row, const loom_expr *const *terms) {
  const double *factors = w->matrices.results[row];
  int infinity = w->points - 1;
  const loom_expr *sum = add_multiple(w, NULL, factors[0], terms[0]);
  sum = add_multiple(w, sum, factors[infinity], terms[infinity]);
  for (int i = 1; i < infinity; i += 2) {
    bool paired = i + 1 < infinity;
    sum = add_multiple(w, sum, factors[i],
                       add_multiple(w, terms[i],
                                    !paired   ? 0
                                    : row % 2 ? -1
                                              : 1,
                                    terms[i + 1]));
  }
  return sum;
}

typedef const loom_expr *row_maker(const rewrite *w, int row, const loom_expr *const *terms);

static const loom_expr *choose_row(const rewrite *w, const loom_expr *row, int row_count,
                                   row_maker *make, const loom_expr *const *terms) {
  loom_builder *builder = w->builder;
  const loom_expr *value = make(w, row_count - 1, terms);
  for (int i = row_count - 2; i >= 0; i--)
    value = loom_select(builder, loom_binary(builder, LOOM_EQUAL, row, loom_index(builder, i)),
                        make(w, i, terms), value);
  return value;
}

static int add_stage(rewrite *w, const char *suffix, loom_tensor tensor) {
  tensor.name = loom_builder_name(w->builder, "%s.%s", w->stage->tensor.name, suffix);
  tensor.component_count = 1;
  tensor.dtypes[0] = LOOM_FLOAT32;
  if (loom_shape_count(&tensor.shape) < 0)
    loom_builder_fail(w->builder, LOOM_ILLEGAL_STEP, "%s would be too large", tensor.name);
  int added = loom_schedule_add_stage(w->schedule, &tensor);
  if (w->builder->status == LOOM_OK)
    w->schedule->stages[added]->origin = w->stage->origin;
  return added;
}

static int add_pass(rewrite *w, const char *suffix, loom_shape shape, const loom_expr *value) {
  return add_stage(w, suffix,
                   (loom_tensor){.role = LOOM_ROLE_INTERNAL, .shape = shape, .values = {value}});
}

static const loom_shape *shape_of(const rewrite *w, int tensor) {
  return &w->schedule->stages[tensor]->tensor.shape;
}

/* The last tiles may hang over what the convolution reads, and have zeros there. */
static const loom_expr *read_data(const rewrite *w, point indices) {
  loom_builder *builder = w->builder;
  const loom_expr *inside = loom_integer(builder, LOOM_BOOL, true);
  for (int d = 0; d < 2; d++) {
    const loom_slide *slide = &w->sliding.slides[d];
    const loom_expr **index = &indices.at[slide->data_axis];
    int64_t results = w->stage->tensor.shape.extents[slide->position];
    if (results % w->tile != 0)
      inside =
          loom_and(builder, inside,
                   loom_less(builder, *index, loom_index(builder, results + w->sliding.taps - 1)));
    *index = loom_add(builder, *index, loom_index(builder, slide->start));
  }
  const loom_expr *read = w->sliding.data;
  read = loom_read(builder, LOOM_FLOAT32, read->read.tensor, read->read.component, indices.rank,
                   indices.at);
  return loom_select(builder, inside, read, loom_real(builder, 0));
}

/* [..., tile down, column, point down, ...] */
static int transform_data_down(rewrite *w) {
  int down = w->sliding.slides[0].data_axis;
  int across = w->sliding.slides[1].data_axis;
  loom_shape shape = *shape_of(w, w->sliding.data->read.tensor);
  shape.extents[down] = w->tiles[0];
  shape.extents[across] = w->tiles[1] * w->tile + w->sliding.taps - 1;
  insert_extent(&shape, across + 1, w->points);
  point indices = own_point(w, shape.rank);
  remove_index(&indices, across + 1);
  const loom_expr *terms[LOOM_MAX_POINTS] = {0};
  for (int i = 0; i < w->points; i++) {
    indices.at[down] = place_in_tile(w, loom_variable(w->builder, down), i);
    terms[i] = read_data(w, indices);
  }
  return add_pass(w, "down", shape,
                  choose_row(w, loom_variable(w->builder, across + 1), w->points, data_row, terms));
}

/* [..., tile down, tile across, point down, point across, ...] */
static int transform_data_across(rewrite *w, int source) {
  int across = w->sliding.slides[1].data_axis;
  loom_shape shape = *shape_of(w, source);
  shape.extents[across] = w->tiles[1];
  insert_extent(&shape, across + 2, w->points);
  point indices = own_point(w, shape.rank);
  remove_index(&indices, across + 2);
  const loom_expr *terms[LOOM_MAX_POINTS] = {0};
  for (int i = 0; i < w->points; i++) {
    indices.at[across] = place_in_tile(w, loom_variable(w->builder, across), i);
    terms[i] = read_at(w, source, &indices);
  }
  return add_pass(w, "across", shape,
                  choose_row(w, loom_variable(w->builder, across + 2), w->points, data_row, terms));
}

static int transform_filters(rewrite *w) {
  int source = w->sliding.filter->read.tensor;
  const loom_shape *given = shape_of(w, source);
  loom_filter_transform transform = {w->points, w->sliding.taps, {1, 1}};
  loom_shape shape = {2, {w->points, w->points}};
  for (int axis = 0; axis < given->rank; axis++) {
    bool is_tap = false;
    for (int d = 0; d < 2; d++) {
      is_tap |= axis == w->sliding.slides[d].filter_axis;
      transform.strides[d] *= axis > w->sliding.slides[d].filter_axis ? given->extents[axis] : 1;
    }
    if (!is_tap)
      shape.extents[shape.rank++] = given->extents[axis];
  }
  int added = add_stage(w, "filters", (loom_tensor){.role = LOOM_ROLE_CONSTANT, .shape = shape});
  if (w->builder->status == LOOM_OK) {
    w->schedule->stages[added]->origin = source;
    w->schedule->stages[added]->filter = transform;
  }
  return added;
}

static point indices_of(const rewrite *w, const loom_expr *read, const loom_expr *const *axes) {
  point indices = {.rank = read->read.rank};
  for (int axis = 0; axis < indices.rank; axis++)
    indices.at[axis] = loom_substitute(w->builder, read->read.indices[axis], axes, LOOM_MAX_AXES);
  return indices;
}

/* The stage's own sum, with tiles and points in place of positions and taps. */
static int multiply(rewrite *w, int data, int filters) {
  const loom_slide *slides = w->sliding.slides;
  const loom_tensor *old = &w->stage->tensor;
  loom_tensor made = *old;
  made.role = LOOM_ROLE_INTERNAL;
  made.reduction.rank = 0;
  int first_point = slides[1].position + 1;
  for (int d = 0; d < 2; d++) {
    made.shape.extents[slides[d].position] = w->tiles[d];
    insert_extent(&made.shape, first_point, w->points);
  }
  const loom_expr *axes[LOOM_MAX_AXES] = {0};
  for (int axis = 0; axis < loom_axis_count(old); axis++) {
    if (axis < old->shape.rank) {
      axes[axis] = loom_variable(w->builder, axis < first_point ? axis : axis + 2);
    } else if (axis != slides[0].tap && axis != slides[1].tap) {
      axes[axis] = loom_variable(w->builder, loom_axis_count(&made));
      made.reduction.extents[made.reduction.rank++] = loom_axis_extent(old, axis);
    }
  }
  point in_data = indices_of(w, w->sliding.data, axes);
  point in_filters = indices_of(w, w->sliding.filter, axes);
  for (int d = 1; d >= 0; d--)
    remove_index(&in_filters, slides[d].filter_axis);
  for (int d = 0; d < 2; d++) {
    const loom_expr *own = loom_variable(w->builder, first_point + d);
    in_data.at[slides[d].data_axis] = axes[slides[d].position];
    insert_index(&in_data, slides[1].data_axis + 1 + d, own);
    insert_index(&in_filters, d, own);
  }
  made.values[0] =
      loom_mul(w->builder, read_at(w, data, &in_data), read_at(w, filters, &in_filters));
  if (made.reduction.rank == 0)
    return add_pass(w, "products", made.shape, made.values[0]);
  return add_stage(w, "products", made);
}

static const loom_expr *transform_back(const rewrite *w, int source, point indices, int axis,
                                       const loom_expr *row) {
  const loom_expr *terms[LOOM_MAX_POINTS] = {0};
  for (int i = 0; i < w->points; i++) {
    indices.at[axis] = loom_index(w->builder, i);
    terms[i] = read_at(w, source, &indices);
  }
  return choose_row(w, row, w->tile, result_row, terms);
}

/* [..., tile down, tile across, row in the tile, point across, ...] */
static int transform_back_down(rewrite *w, int products) {
  int axis = w->sliding.slides[1].position + 1;
  loom_shape shape = *shape_of(w, products);
  shape.extents[axis] = w->tile;
  point indices = own_point(w, shape.rank);
  return add_pass(w, "back", shape, transform_back(w, products, indices, axis, indices.at[axis]));
}

static void transform_back_across(rewrite *w, int source) {
  loom_tensor *tensor = &w->stage->tensor;
  const loom_expr *tile = loom_index(w->builder, w->tile);
  int first_point = w->sliding.slides[1].position + 1;
  point indices = own_point(w, tensor->shape.rank);
  for (int d = 0; d < 2; d++) {
    int axis = w->sliding.slides[d].position;
    insert_index(&indices, first_point + d, loom_mod(w->builder, indices.at[axis], tile));
    indices.at[axis] = loom_div(w->builder, indices.at[axis], tile);
  }
  tensor->values[0] =
      transform_back(w, source, indices, first_point + 1, indices.at[first_point + 1]);
  tensor->reduction.rank = 0;
  tensor->identities[0] = tensor->combiners[0] = NULL;
  loom_stage_reset_loops(w->stage);
}

const char *loom_why_no_winograd(const loom_schedule *schedule, int stage, int64_t tile) {
  const loom_stage *subject = schedule->stages[stage];
  loom_sliding sliding;
  if (!loom_find_sliding(schedule, stage, &sliding))
    return "no constant square filter slides over two of its axes";
  if (tile < 2 || tile < LOOM_MIN_POINTS - sliding.taps + 1 ||
      tile > LOOM_MAX_POINTS - sliding.taps + 1)
    return "a tile and the filter must span 4 to 6 points";
  if (loom_stage_is_marked(schedule, stage) || subject->finish != NULL ||
      subject->loop_count != loom_axis_count(&subject->tensor))
    return "its loops have been changed already";
  if (loom_most(subject->tensor.shape.rank, sliding.data->read.rank) + 2 > LOOM_MAX_RANK ||
      schedule->stage_count + ADDED_STAGES > LOOM_MAX_TENSORS)
    return "there would be too many axes or stages";
  return NULL;
}

const char *loom_do_winograd(loom_schedule *schedule, loom_stage *stage, const loom_step *step) {
  int number = (int)step->arguments[0];
  const char *reason = step->arguments[1] != LOOM_WINOGRAD_VERSION
                           ? "this release does not know that version"
                           : loom_why_no_winograd(schedule, number, step->arguments[2]);
  if (reason != NULL)
    return reason;
  rewrite w = {schedule, schedule->builder, stage, .tile = (int)step->arguments[2]};
  loom_find_sliding(schedule, number, &w.sliding);
  w.points = w.tile + w.sliding.taps - 1;
  w.matrices = loom_toom_cook_for(w.points, w.sliding.taps);
  for (int d = 0; d < 2; d++)
    w.tiles[d] = loom_ceil_div(stage->tensor.shape.extents[w.sliding.slides[d].position], w.tile);
  int filters = transform_filters(&w);
  int data = transform_data_down(&w);
  if (w.builder->status == LOOM_OK)
    data = transform_data_across(&w, data);
  if (w.builder->status == LOOM_OK)
    data = multiply(&w, data, filters);
  if (w.builder->status == LOOM_OK)
    transform_back_across(&w, transform_back_down(&w, data));
  return NULL;
}

/* RNN, GRU and LSTM, unrolled into a few layers for each step. A state is [batch, hidden]. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "onnx/elements.h"
#include "onnx/ops.h"

enum { X, INPUT_WEIGHTS, STATE_WEIGHTS, BIASES, LENGTHS, FIRST_HIDDEN, FIRST_CELL, PEEPHOLES };
enum { MAX_STEPS = 1024, MAX_ACTIVATIONS = 3, STACKED_AT_ONCE = 8 };
/* ONNX's order of the gates in the weights. */
enum { GRU_UPDATE, GRU_RESET, GRU_CANDIDATE };
enum { LSTM_INPUT, LSTM_OUTPUT, LSTM_FORGET, LSTM_CANDIDATE };

typedef struct recurrence recurrence;

typedef struct cell_kind {
  int gates;
  const char *activations[MAX_ACTIVATIONS]; /* the defaults, for one direction */
  void (*step)(recurrence *self);
} cell_kind;

struct recurrence {
  loom_onnx_node *node;
  loom_builder *builder;
  const cell_kind *kind;
  bool batch_first, reverse;
  int directions;
  int64_t steps, batch, size;
  float clip;
  loom_shape state;
  const char *activations[2][MAX_ACTIVATIONS];

  int direction;
  loom_edge *input;   /* [batch, gate * hidden]: the input's share in this step */
  loom_edge *running; /* [batch]: whether a sample reaches this step; NULL if all do */
  loom_edge *hidden, *cell;
};

static const loom_expr *state_of(recurrence *self, loom_edge *edge) {
  return loom_onnx_read_at(self->node, edge, loom_layer_here(self->node->layer));
}

/* The unit being computed, in the gate's part of an axis. */
static const loom_expr *unit_in(recurrence *self, int gate) {
  return loom_nested(self->builder, loom_index(self->builder, gate), self->size,
                     loom_variable(self->builder, 1));
}

/* Adds this direction's element of an optional table, times `factor` unless that is NULL. */
static const loom_expr *add_entry(recurrence *self, const loom_expr *sum, int input,
                                  const loom_expr *index, const loom_expr *factor) {
  if (self->node->inputs[input] == NULL)
    return sum;
  const loom_expr *entry =
      loom_onnx_read_at(self->node, self->node->inputs[input],
                        (loom_point){{loom_index(self->builder, self->direction), index}});
  return loom_add(self->builder, sum,
                  factor == NULL ? entry : loom_mul(self->builder, entry, factor));
}

/* The input's share in all steps, as [step, batch, gate * hidden]. */
static loom_edge *project_inputs(recurrence *self) {
  loom_onnx_node *node = self->node;
  loom_shape shape = {3, {self->steps, self->batch, self->kind->gates * self->size}};
  loom_point here = loom_layer_here(node->layer);
  const loom_expr *direction = loom_index(self->builder, self->direction);
  const loom_expr *x = loom_onnx_read_at(
      node, node->inputs[X],
      (loom_point){{here.at[self->batch_first], here.at[!self->batch_first], here.at[3]}});
  const loom_expr *weight = loom_onnx_read_at(node, node->inputs[INPUT_WEIGHTS],
                                              (loom_point){{direction, here.at[2], here.at[3]}});
  return loom_onnx_sum(node, "matmul", &shape, node->inputs[X]->shape.extents[2],
                       loom_mul(self->builder, x, weight));
}

/* A state's share of `count` gates from `first` on, as [batch, count * hidden]. */
static loom_edge *project_state(recurrence *self, loom_edge *state, int first, int count) {
  loom_onnx_node *node = self->node;
  const loom_expr *inner = loom_variable(self->builder, 2);
  const loom_expr *value = loom_onnx_along(node, state, 1, inner);
  loom_point at = {{loom_index(self->builder, self->direction), unit_in(self, first), inner}};
  value = loom_mul(self->builder, value, loom_onnx_read_at(node, node->inputs[STATE_WEIGHTS], at));
  return loom_onnx_sum(node, "matmul", &(loom_shape){2, {self->batch, count * self->size}},
                       self->size, value);
}

static const loom_expr *input_share(recurrence *self, int gate) {
  const loom_expr *unit = unit_in(self, gate);
  return add_entry(self, loom_onnx_along(self->node, self->input, 1, unit), BIASES, unit, NULL);
}

/* `shares` starts at the gate `first`. */
static const loom_expr *state_share(recurrence *self, loom_edge *shares, int first, int gate) {
  return add_entry(self, loom_onnx_along(self->node, shares, 1, unit_in(self, gate - first)),
                   BIASES, unit_in(self, self->kind->gates + gate), NULL);
}

static const loom_expr *both_shares(recurrence *self, loom_edge *shares, int gate) {
  const loom_expr *input = input_share(self, gate);
  return loom_add(self->builder, input, state_share(self, shares, 0, gate));
}

static const loom_expr *activate(recurrence *self, int which, const loom_expr *x) {
  loom_builder *builder = self->builder;
  const char *name = self->activations[self->direction][which];
  const loom_expr *one = loom_real(builder, 1);
  if (strcmp(name, "Tanh") == 0)
    return loom_unary(builder, LOOM_TANH, x);
  if (strcmp(name, "Relu") == 0)
    return loom_max(builder, loom_real(builder, 0), x);
  if (strcmp(name, "Sigmoid") != 0)
    return loom_builder_fail(builder, LOOM_UNSUPPORTED, "the activation '%s' is not supported",
                             name);
  const loom_expr *decay = loom_unary(builder, LOOM_EXP, loom_unary(builder, LOOM_NEG, x));
  return loom_div(builder, one, loom_add(builder, one, decay));
}

static const loom_expr *open_gate(recurrence *self, int which, const loom_expr *x) {
  loom_builder *builder = self->builder;
  if (isfinite(self->clip))
    x = loom_min(builder, loom_real(builder, self->clip),
                 loom_max(builder, loom_real(builder, -self->clip), x));
  return activate(self, which, x);
}

/* Whether each sample reaches each step, as [step, batch]. NULL where no lengths are given. */
static loom_edge *compare_with_lengths(recurrence *self) {
  loom_edge *lengths = self->node->inputs[LENGTHS];
  if (lengths == NULL)
    return NULL;
  loom_point here = loom_layer_here(self->node->layer);
  const loom_expr *length = loom_onnx_read_at(self->node, lengths, (loom_point){{here.at[1]}});
  return loom_onnx_map(
      self->node, &(loom_shape){2, {self->steps, self->batch}},
      loom_less(self->builder, here.at[0], loom_cast(self->builder, LOOM_INT64, length)));
}

/* One step's part of a tensor, or NULL. It becomes a view, so the time is in no expression and the
 * steps share their tasks. */
static loom_edge *part_at(recurrence *self, loom_edge *all, int64_t time) {
  if (all == NULL)
    return NULL;
  loom_point here = loom_layer_here(self->node->layer);
  loom_shape shape = {all->shape.rank - 1, {all->shape.extents[1], all->shape.extents[2]}};
  return loom_onnx_move(self->node, all, &shape,
                        (loom_point){{loom_index(self->builder, time), here.at[0], here.at[1]}});
}

/* A sample keeps its state at the times past its length. */
static void advance(recurrence *self, loom_edge **state, const loom_expr *next) {
  if (self->running != NULL) {
    const loom_expr *runs = state_of(self, self->running);
    next = loom_select(self->builder, runs, next, state_of(self, *state));
  }
  *state = loom_onnx_map(self->node, &self->state, next);
}

static void step_rnn(recurrence *self) {
  loom_edge *shares = project_state(self, self->hidden, 0, 1);
  advance(self, &self->hidden, open_gate(self, 0, both_shares(self, shares, 0)));
}

static void step_gru(recurrence *self) {
  loom_builder *builder = self->builder;
  bool resets_late = loom_onnx_int(self->node, "linear_before_reset", 0) != 0;
  loom_edge *shares = project_state(self, self->hidden, 0, resets_late ? 3 : 2);
  const loom_expr *kept = open_gate(self, 0, both_shares(self, shares, GRU_RESET));
  if (resets_late) {
    kept = loom_mul(builder, kept, state_share(self, shares, 0, GRU_CANDIDATE));
  } else {
    loom_edge *reset = loom_onnx_map(self->node, &self->state,
                                     loom_mul(builder, kept, state_of(self, self->hidden)));
    kept = state_share(self, project_state(self, reset, GRU_CANDIDATE, 1), GRU_CANDIDATE,
                       GRU_CANDIDATE);
  }
  const loom_expr *candidate =
      open_gate(self, 1, loom_add(builder, kept, input_share(self, GRU_CANDIDATE)));
  const loom_expr *update = open_gate(self, 0, both_shares(self, shares, GRU_UPDATE));
  const loom_expr *change = loom_sub(builder, state_of(self, self->hidden), candidate);
  advance(self, &self->hidden, loom_add(builder, candidate, loom_mul(builder, update, change)));
}

static const loom_expr *lstm_gate(recurrence *self, loom_edge *shares, int gate) {
  const loom_expr *sum = both_shares(self, shares, gate);
  return open_gate(
      self, 0, add_entry(self, sum, PEEPHOLES, unit_in(self, gate), state_of(self, self->cell)));
}

static void step_lstm(recurrence *self) {
  loom_builder *builder = self->builder;
  loom_edge *shares = project_state(self, self->hidden, 0, 4);
  const loom_expr *input = lstm_gate(self, shares, LSTM_INPUT);
  const loom_expr *forget = loom_onnx_int(self->node, "input_forget", 0) != 0
                                ? loom_sub(builder, loom_real(builder, 1), input)
                                : lstm_gate(self, shares, LSTM_FORGET);
  const loom_expr *candidate = open_gate(self, 1, both_shares(self, shares, LSTM_CANDIDATE));
  advance(self, &self->cell,
          loom_add(builder, loom_mul(builder, forget, state_of(self, self->cell)),
                   loom_mul(builder, input, candidate)));
  const loom_expr *output = lstm_gate(self, shares, LSTM_OUTPUT);
  advance(self, &self->hidden,
          loom_mul(builder, output, activate(self, 2, state_of(self, self->cell))));
}

static loom_edge *first_state(recurrence *self, int input) {
  loom_onnx_node *node = self->node;
  if (node->inputs[input] == NULL)
    return loom_onnx_map(node, &self->state, loom_real(self->builder, 0));
  loom_point at = {.at[2] = loom_variable(self->builder, 1)};
  at.at[self->batch_first] = loom_index(self->builder, self->direction);
  at.at[!self->batch_first] = loom_variable(self->builder, 0);
  return loom_onnx_map(node, &self->state, loom_onnx_read_at(node, node->inputs[input], at));
}

/* Writes each time's output into every `directions`th place of `outputs`. */
static void run_direction(recurrence *self, loom_edge **outputs) {
  loom_onnx_node *node = self->node;
  loom_edge *inputs = project_inputs(self);
  loom_edge *running = compare_with_lengths(self);
  self->hidden = first_state(self, FIRST_HIDDEN);
  self->cell = first_state(self, FIRST_CELL);
  for (int64_t step = 0; step < self->steps && !loom_layer_failed(node->layer); step++) {
    int64_t time = self->reverse || self->direction == 1 ? self->steps - 1 - step : step;
    self->input = part_at(self, inputs, time);
    self->running = part_at(self, running, time);
    self->kind->step(self);
    loom_edge **output = &outputs[time * self->directions];
    *output = self->hidden;
    if (self->running != NULL) {
      const loom_expr *runs = state_of(self, self->running);
      *output = loom_onnx_map(node, &self->state,
                              loom_select(self->builder, runs, state_of(self, self->hidden),
                                          loom_real(self->builder, 0)));
    }
  }
}

/* Stacks states along a new first axis: in a tree, as a layer has room for few operands. */
static loom_edge *stack(recurrence *self, loom_edge *const *states, int64_t count) {
  loom_onnx_node *node = self->node;
  loom_builder *builder = self->builder;
  int64_t width = (count + STACKED_AT_ONCE - 1) / STACKED_AT_ONCE, parts = (count - 1) / width + 1;
  loom_edge *stacks[STACKED_AT_ONCE] = {0};
  for (int64_t i = 0; i < parts; i++)
    stacks[i] = width == 1 ? states[i]
                           : stack(self, states + i * width, loom_least(width, count - i * width));
  loom_point here = loom_layer_here(node->layer);
  const loom_expr *value = NULL;
  for (int64_t i = 0; i < parts; i++) {
    const loom_expr *start = loom_index(builder, i * width);
    const loom_expr *place = loom_sub(builder, here.at[0], start);
    const loom_expr *part =
        loom_onnx_read_at(node, stacks[i],
                          width == 1 ? (loom_point){{here.at[1], here.at[2]}}
                                     : (loom_point){{place, here.at[1], here.at[2]}});
    value =
        i == 0 ? part : loom_select(builder, loom_less(builder, here.at[0], start), value, part);
  }
  return loom_onnx_map(node, &(loom_shape){3, {count, self->batch, self->size}}, value);
}

/* [step, direction, batch, hidden], or with the batch first; final states have no axis of steps. */
static loom_edge *arrange(recurrence *self, loom_edge *const *states, bool has_steps) {
  loom_onnx_node *node = self->node;
  loom_builder *builder = self->builder;
  loom_edge *stacked = stack(self, states, (has_steps ? self->steps : 1) * self->directions);
  loom_shape shape = {.rank = has_steps ? 4 : 3};
  int batch_axis = self->batch_first ? 0 : shape.rank - 2, axis = self->batch_first;
  const loom_expr *time = has_steps ? loom_variable(builder, axis) : loom_index(builder, 0);
  if (has_steps)
    shape.extents[axis++] = self->steps;
  shape.extents[axis] = self->directions;
  shape.extents[batch_axis] = self->batch;
  shape.extents[shape.rank - 1] = self->size;
  loom_point at = {{loom_nested(builder, time, self->directions, loom_variable(builder, axis)),
                    loom_variable(builder, batch_axis), loom_variable(builder, shape.rank - 1)}};
  return loom_onnx_map(node, &shape, loom_onnx_read_at(node, stacked, at));
}

static void read_activations(recurrence *self) {
  const Onnx__AttributeProto *given = loom_onnx_attribute(
      self->node, "activations", ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRINGS);
  size_t next = 0;
  for (int direction = 0; direction < self->directions; direction++)
    for (int i = 0; i < MAX_ACTIVATIONS && self->kind->activations[i] != NULL; i++, next++) {
      self->activations[direction][i] = self->kind->activations[i];
      if (given != NULL && loom_layer_require(self->node->layer, next < given->n_strings,
                                              "'activations' is too short"))
        self->activations[direction][i] = loom_builder_name(
            self->builder, "%.*s", (int)given->strings[next].len, given->strings[next].data);
    }
}

static void read_attributes(recurrence *self) {
  loom_onnx_node *node = self->node;
  enum { FORWARD, REVERSE, BOTH };
  int direction = loom_onnx_choice(node, "direction",
                                   (const char *[]){"forward", "reverse", "bidirectional", NULL});
  self->reverse = direction == REVERSE;
  self->directions = direction == BOTH ? 2 : 1;
  self->batch_first = loom_onnx_int(node, "layout", 0) != 0;
  self->clip = loom_onnx_float(node, "clip", INFINITY);
  self->steps = node->inputs[X]->shape.extents[self->batch_first];
  self->batch = node->inputs[X]->shape.extents[!self->batch_first];
  self->size = node->inputs[STATE_WEIGHTS]->shape.extents[2];
  self->state = (loom_shape){2, {self->batch, self->size}};
  loom_layer_require(node->layer, loom_onnx_int(node, "hidden_size", self->size) == self->size,
                     "'hidden_size' does not fit the weights");
  read_activations(self);
}

static bool check_shapes(const recurrence *self) {
  loom_onnx_node *node = self->node;
  const int64_t *x = node->inputs[X]->shape.extents;
  int64_t directions = self->directions, units = self->kind->gates * self->size;
  loom_shape state = {3, {[2] = self->size}};
  state.extents[self->batch_first] = directions;
  state.extents[!self->batch_first] = self->batch;
  const loom_shape shapes[] = {
      [X] = {3, {x[0], x[1], x[2]}},
      [INPUT_WEIGHTS] = {3, {directions, units, x[2]}},
      [STATE_WEIGHTS] = {3, {directions, units, self->size}},
      [BIASES] = {2, {directions, 2 * units}},
      [LENGTHS] = {1, {self->batch}},
      [FIRST_HIDDEN] = state,
      [FIRST_CELL] = state,
      [PEEPHOLES] = {2, {directions, 3 * self->size}},
  };
  for (size_t i = 0; i < LOOM_COUNT(shapes); i++)
    if (node->inputs[i] != NULL)
      loom_layer_require(node->layer, loom_shape_equal(&node->inputs[i]->shape, &shapes[i]),
                         "'%s' must have the shape %s", node->inputs[i]->name,
                         loom_shape_text(self->builder, &shapes[i]));
  if (self->steps > MAX_STEPS)
    loom_builder_fail(self->builder, LOOM_UNSUPPORTED,
                      "a sequence of over %d steps is not supported", MAX_STEPS);
  return !loom_layer_failed(node->layer);
}

static loom_edge *unroll(loom_onnx_node *node, const cell_kind *kind) {
  recurrence self = {node, node->builder, .kind = kind};
  read_attributes(&self);
  if (!check_shapes(&self))
    return NULL;
  loom_edge **outputs =
      loom_builder_alloc(self.builder, (size_t)(self.steps * self.directions), sizeof(loom_edge *));
  if (outputs == NULL)
    return NULL;
  loom_edge *hidden[2] = {0}, *cells[2] = {0};
  for (; self.direction < self.directions; self.direction++) {
    run_direction(&self, outputs + self.direction);
    hidden[self.direction] = self.hidden;
    cells[self.direction] = self.cell;
  }
  if (loom_onnx_wants(node, 1))
    loom_onnx_set_output(node, 1, arrange(&self, hidden, false));
  if (loom_onnx_wants(node, 2) && kind->step == step_lstm)
    loom_onnx_set_output(node, 2, arrange(&self, cells, false));
  return arrange(&self, outputs, true);
}

static loom_edge *build_rnn(loom_onnx_node *node) {
  return unroll(node, &(cell_kind){1, {"Tanh"}, step_rnn});
}

static loom_edge *build_gru(loom_onnx_node *node) {
  return unroll(node, &(cell_kind){3, {"Sigmoid", "Tanh"}, step_gru});
}

static loom_edge *build_lstm(loom_onnx_node *node) {
  return unroll(node, &(cell_kind){4, {"Sigmoid", "Tanh", "Tanh"}, step_lstm});
}

#define RECURRENT                                                                                  \
  .since_opset = 7, .inputs = 3,                                                                   \
  .limits = "unrolled, up to 1,024 steps; the activations are Sigmoid, Tanh and Relu"

const loom_onnx_op loom_onnx_recurrent_ops[] = {
    {"RNN", RECURRENT, .optional_inputs = 3, .build = build_rnn},
    {"GRU", RECURRENT, .optional_inputs = 3, .build = build_gru},
    {"LSTM", RECURRENT, .optional_inputs = 5, .build = build_lstm},
    {0},
};

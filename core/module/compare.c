/* Counts the elements that differ, and keeps the worst. */
#include "module/compare.h"

#include <inttypes.h>
#include <math.h>

#include "worker/elements.h"

/* Larger sizes stand for infinity, as in an attention mask, and would excuse any error. */
#define LARGEST_SCALE 1e30

static double error_between(double found, double wanted) {
  if (found == wanted || (isnan(found) && isnan(wanted)))
    return 0;
  return isfinite(found) && isfinite(wanted) ? fabs(found - wanted) : INFINITY;
}

void loom_comparison_expect(loom_comparison *comparison, double wanted) {
  if (fabs(wanted) < LARGEST_SCALE && fabs(wanted) > comparison->scale)
    comparison->scale = fabs(wanted);
}

void loom_comparison_add(loom_comparison *comparison, int64_t offset, double found, double wanted,
                         bool agrees) {
  double error = error_between(found, wanted);
  comparison->compared++;
  comparison->largest_error = fmax(comparison->largest_error, error);
  if (agrees)
    return;
  if (comparison->wrong++ == 0 || error > error_between(comparison->found, comparison->wanted)) {
    comparison->offset = offset;
    comparison->found = found;
    comparison->wanted = wanted;
  }
}

void loom_comparison_print(const loom_comparison *comparison, loom_text *text) {
  bool sampled = comparison->compared != loom_shape_count(&comparison->shape);
  loom_text_format(text, "%" PRId64 " of %" PRId64 " %selements differ; [", comparison->wrong,
                   comparison->compared, sampled ? "sampled " : "");
  loom_element_print_place(&comparison->shape, comparison->offset, text);
  loom_text_format(text, "] is %.9g, not %.9g", comparison->found, comparison->wanted);
}

loom_comparison loom_compare_arrays(const void *found, const loom_array *wanted, double tolerance) {
  loom_comparison comparison = {.shape = wanted->shape};
  int64_t count = loom_shape_count(&wanted->shape);
  loom_dtype dtype = wanted->dtype;
  for (int64_t i = 0; i < count; i++)
    loom_comparison_expect(&comparison, loom_element_get(dtype, wanted->data, i));
  for (int64_t i = 0; i < count; i++) {
    double got = loom_element_get(dtype, found, i);
    double want = loom_element_get(dtype, wanted->data, i);
    /* A double does not tell all large integers apart. */
    bool agrees = dtype == LOOM_INT64
                      ? ((const int64_t *)found)[i] == ((const int64_t *)wanted->data)[i]
                      : loom_elements_agree(dtype, got, want, tolerance, comparison.scale);
    loom_comparison_add(&comparison, i, got, want, agrees);
  }
  return comparison;
}

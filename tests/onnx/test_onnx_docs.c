/* docs/operators.md is what the operators' rows give. With --write, this program renews it. */
#include <stdlib.h>

#include "base/file.h"
#include "onnx/ops.h"
#include "onnx/steps.h"
#include "support/test.h"

enum { MAX_ROWS = 1024 };

static const char introduction[] =
    "# ONNX operators\n\n"
    "This page is generated from the rows in `core/onnx/ops_*.c` by\n"
    "`build/bin/test_onnx_docs --write`. An operator has a row for each form that it takes.\n"
    "[Models and workloads](models.md) gives the limits that all share.\n\n"
    "| operator | opsets | limits |\n|---|---|---|\n";

static int compare_rows(const void *left, const void *right) {
  const loom_onnx_op *a = left, *b = right;
  int order = strcasecmp(a->name, b->name);
  return order != 0 ? order : a->since_opset - b->since_opset;
}

static size_t sorted_rows(loom_onnx_op rows[MAX_ROWS]) {
  size_t count = 0;
  for (size_t i = 0; loom_onnx_family(i) != NULL; i++)
    for (const loom_onnx_op *op = loom_onnx_family(i); op->name != NULL && count < MAX_ROWS; op++)
      rows[count++] = *op;
  qsort(rows, count, sizeof *rows, compare_rows);
  return count;
}

static void write_row(const loom_onnx_op *op, int last_opset, loom_text *page) {
  loom_text_format(page, "| %s | %d", op->name, op->since_opset);
  if (last_opset > op->since_opset)
    loom_text_format(page, " to %d", last_opset);
  bool only_floats = !op->any_type && op->inputs > 0;
  loom_text_format(page, " | %s%s%s |\n", only_floats ? "float32" : "",
                   only_floats && op->limits != NULL ? "; " : "", loom_onnx_text(op->limits));
}

static loom_text write_page(void) {
  loom_onnx_op rows[MAX_ROWS];
  size_t count = sorted_rows(rows);
  loom_text page = {0};
  loom_text_format(&page, "%s", introduction);
  for (size_t i = 0; i < count; i++) {
    bool replaced = i + 1 < count && strcmp(rows[i].name, rows[i + 1].name) == 0;
    write_row(&rows[i], replaced ? rows[i + 1].since_opset - 1 : LOOM_ONNX_NEWEST_OPSET, &page);
  }
  return page;
}

static void the_page_is_up_to_date(void **state) {
  loom_text page = write_page(), stored = {0};
  loom_error error;
  assert_ok(loom_file_read(OPERATORS_PAGE, &stored, &error), &error);
  bool same = strcmp(loom_text_string(&page), loom_text_string(&stored)) == 0;
  loom_text_clear(&page);
  loom_text_clear(&stored);
  if (!same)
    fail_msg("docs/operators.md is stale: run build/bin/test_onnx_docs --write");
}

static void no_row_hides_another(void **state) {
  loom_onnx_op rows[MAX_ROWS];
  size_t count = sorted_rows(rows);
  assert_in_range(count, 1, MAX_ROWS - 1);
  for (size_t i = 1; i < count; i++)
    if (compare_rows(&rows[i - 1], &rows[i]) == 0)
      fail_msg("%s has two rows for opset %d", rows[i].name, rows[i].since_opset);
}

static void the_page_is_renewed(void **state) {
  loom_text page = write_page();
  loom_error error;
  assert_ok(loom_file_write(OPERATORS_PAGE, page.data, page.length, &error), &error);
  loom_text_clear(&page);
}

int main(int argc, char **argv) {
  const struct CMUnitTest renewal[] = {cmocka_unit_test(the_page_is_renewed)};
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_page_is_up_to_date),
      cmocka_unit_test(no_row_hides_another),
  };
  if (argc > 1 && strcmp(argv[1], "--write") == 0)
    return cmocka_run_group_tests(renewal, NULL, NULL);
  return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Modules in programs of a user's own, built with the C compiler. */
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "fixture.h"

#define STRICT "-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror"
#define RUN(self, ...) run(self, (const char *[]){__VA_ARGS__, NULL})

/* Returns what the command prints; it must succeed. */
static const char *run(fixture *self, const char *const *words) {
  const char *output = fixture_path(self, self->root, "output.txt");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC,
                                   0600);
  pid_t child = 0;
  int status = posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ);
  posix_spawn_file_actions_destroy(&actions);
  assert_int_equal(status, 0);
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  return fixture_read(self, output);
}

static void evaluate_on_ones(const fixture *self, float *y) {
  float x[ROWS * WIDTH], product[ROWS * WIDTH];
  for (int i = 0; i < ROWS * WIDTH; i++)
    x[i] = 1;
  fixture_evaluate(self, x, (int32_t[ROWS]){0}, y, product);
}

static void the_example_runs_with_either_library_whatever_the_names(void **state) {
  fixture *self = *state;
  const char *name = self->network.values[Y].name = "*/ #error \"/* ?\?/\n%n \\\n\xff";
  fixture_write(self, "model", self->folder);
  float y[ROWS * WIDTH];
  evaluate_on_ones(self, y);
  const char *expected = loom_arena_format(&self->arena, "%s: float32[7, 37] %g %g %g %g\n", name,
                                           y[0], y[1], y[2], y[3]);
  const char *program = fixture_path(self, self->root, "program");
  const char *const libraries[] = {"model.a", "model.so"};
  for (size_t i = 0; i < LOOM_COUNT(libraries); i++) {
    RUN(self, COMPILER, STRICT, "-I", self->folder, EXAMPLE,
        fixture_path(self, self->folder, libraries[i]), "-lpthread", "-lm", "-o", program);
    const char *printed = RUN(self, program, fixture_path(self, self->folder, "model.weights"));
    assert_contains(printed, expected);
  }
}

static void the_library_needs_only_the_c_library(void **state) {
  fixture *self = *state;
  fixture_write(self, "model", self->folder);
  const char *table = RUN(self, READELF, "-d", fixture_path(self, self->folder, "model.so"));
  assert_contains(table, "(SYMTAB)");
  for (const char *row = strstr(table, "(NEEDED)"); row != NULL; row = strstr(row, "(NEEDED)")) {
    row = strchr(row, '[');
    if (strstr(row, "[libc.so") != row && strstr(row, "[libm.so") != row &&
        strstr(row, "[libpthread.so") != row)
      fail_msg("needs %s", row);
  }
}

static const char two_modules[] =
    "#include <stdio.h>\n"
    "#include \"one/model.h\"\n"
    "#include \"two/model.h\"\n"
    "static float x[7 * 37], y[2][7 * 37], product[7 * 37];\n"
    "static int32_t offsets[7];\n"
    "int main(int argc, char **argv) {\n"
    "  one_instance *one;\n"
    "  two_instance *two;\n"
    "  const void *inputs[] = {x, offsets};\n"
    "  two_options options = {.size = sizeof options, .threads = 3};\n"
    "  for (int i = 0; i < 7 * 37; i++) x[i] = 1;\n"
    "  if (argc != 3 || one_create(argv[2], NULL, &one) != ONE_WRONG_WEIGHTS ||\n"
    "      one_create(argv[1], NULL, &one) || two_create(argv[2], &options, &two) ||\n"
    "      one_run(one, inputs, (void *[]){y[0], product}) ||\n"
    "      two_run(two, inputs, (void *[]){y[1], product}))\n"
    "    return 1;\n"
    "  one_destroy(one);\n"
    "  two_destroy(two);\n"
    "  printf(\"%g %g\", y[0][0], y[1][0]);\n"
    "}\n";

static void two_modules_share_a_program(void **state) {
  fixture *self = *state;
  const char *one = fixture_path(self, self->root, "one");
  const char *two = fixture_path(self, self->root, "two");
  float y[2][ROWS * WIDTH];
  fixture_write(self, "one", one);
  evaluate_on_ones(self, y[0]);
  fixture_build(self, 5, 99);
  fixture_write(self, "two", two);
  evaluate_on_ones(self, y[1]);

  const char *source = fixture_path(self, self->root, "program.c");
  const char *program = fixture_path(self, self->root, "program");
  assert_ok(loom_file_write(source, two_modules, strlen(two_modules), &self->error), &self->error);
  const char *const libraries[] = {"model.a", "model.so"};
  for (size_t i = 0; i < LOOM_COUNT(libraries); i++) {
    RUN(self, COMPILER, STRICT, source, fixture_path(self, one, libraries[i]),
        fixture_path(self, two, libraries[i]), "-lpthread", "-lm", "-o", program);
    const char *printed = RUN(self, program, fixture_path(self, one, "model.weights"),
                              fixture_path(self, two, "model.weights"));
    assert_string_equal(printed, loom_arena_format(&self->arena, "%g %g", y[0][0], y[1][0]));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      module_test(the_example_runs_with_either_library_whatever_the_names),
      module_test(the_library_needs_only_the_c_library),
      module_test(two_modules_share_a_program),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

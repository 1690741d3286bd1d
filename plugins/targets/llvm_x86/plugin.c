/* The target llvm-x86: x86-64 code for Linux, with SSE, AVX2 or AVX-512 vectors. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cpu.h"
#include "llvm/compiler.h"

typedef struct x86_target {
  loom_hardware hardware;
  loom_target_info info;
  loom_llvm_machine machine;
  loom_llvm_compiler *compiler;
  char identity[2 * LOOM_X86_LIST_BYTES], needs[LOOM_X86_LIST_BYTES], features[LOOM_X86_LIST_BYTES];
} x86_target;

static const loom_option *const schema[] = {
    LOOM_OPTION(.name = "mcpu", .type = LOOM_OPTION_TEXT,
                .help = "LLVM's name for the CPU, such as skylake-avx512 (default: this machine)"),
    LOOM_OPTION(.name = "mattr", .type = LOOM_OPTION_TEXT,
                .help = "features to add to the CPU's or take from them, such as +avx2,-avx512f"),
    LOOM_OPTION(.name = "mtriple", .type = LOOM_OPTION_TEXT,
                .help = "an x86-64 Linux triple, such as x86_64-linux-gnu"),
    LOOM_OPTION(.name = "model", .type = LOOM_OPTION_TEXT,
                .help = "a label for the machine; it does not change the code"),
    LOOM_OPTION(.name = "vector_bits", .type = LOOM_OPTION_INTEGER, .minimum = 128, .maximum = 512,
                .help = "vector width: 128, 256 or 512 (default: the CPU's widest)"),
    LOOM_OPTION(.name = "vector_registers", .type = LOOM_OPTION_INTEGER, .minimum = 4,
                .maximum = 64, .help = "vector registers that a tile may fill (default: all)"),
    LOOM_OPTION(.name = "l1_bytes", .type = LOOM_OPTION_INTEGER, .minimum = 1024, .maximum = 0x1p40,
                .help = "one core's L1 data cache (default: the benchmarking machine's)"),
    LOOM_OPTION(.name = "l2_bytes", .type = LOOM_OPTION_INTEGER, .minimum = 1024, .maximum = 0x1p40,
                .help = "one core's L2 cache (default: the benchmarking machine's)"),
    LOOM_OPTION(.name = "l3_bytes", .type = LOOM_OPTION_INTEGER, .fallback = "-1", .minimum = -1,
                .maximum = 0x1p40,
                .help = "the shared L3 cache; 0 for none, -1 for the benchmarking machine's"),
    NULL,
};

static bool is_x86_64(const char *triple) {
  return strcmp(triple, "x86_64") == 0 || strncmp(triple, "x86_64-", strlen("x86_64-")) == 0;
}

static loom_status check_triple(const char *triple, loom_error *error) {
  if (triple == NULL || strcmp(triple, "x86_64") == 0)
    return LOOM_OK;
  const char *system = strstr(triple, "-linux");
  if (is_x86_64(triple) && system != NULL &&
      (strcmp(system, "-linux") == 0 || strcmp(system, "-linux-gnu") == 0))
    return LOOM_OK;
  return loom_fail(error, LOOM_BAD_INPUT,
                   "mtriple is '%s', but llvm-x86 makes code for x86_64-linux-gnu only", triple);
}

static int widest_vector_bits(const loom_x86_cpu *cpu) {
  if (loom_x86_has(cpu, "avx512f"))
    return 512;
  return loom_x86_has(cpu, "avx") ? 256 : 128;
}

static int64_t option_or(const loom_options *options, const char *name, int64_t otherwise) {
  int64_t value = loom_options_integer(options, name);
  return value > 0 ? value : otherwise;
}

static loom_status describe_hardware(const loom_options *options, const loom_hardware *host,
                                     const loom_x86_cpu *cpu, loom_hardware *hardware,
                                     loom_error *error) {
  int widest = widest_vector_bits(cpu);
  int bits = (int)option_or(options, "vector_bits", widest);
  if (bits != 128 && bits != 256 && bits != 512)
    return loom_fail(error, LOOM_BAD_INPUT, "vector_bits is %d, not 128, 256 or 512", bits);
  if (bits > widest)
    return loom_fail(error, LOOM_BAD_INPUT,
                     "vector_bits is %d, but the vectors of this %s have %d; set mcpu or mattr",
                     bits, cpu->name, widest);
  bool has_32 = loom_x86_has(cpu, bits == 512 ? "avx512f" : "avx512vl");
  int64_t l3_bytes = loom_options_integer(options, "l3_bytes");
  *hardware = (loom_hardware){
      .size = sizeof *hardware,
      .family = LOOM_HARDWARE_CPU,
      .threads = host->threads,
      .vector_bytes = bits / 8,
      .vector_registers = (int)option_or(options, "vector_registers", has_32 ? 32 : 16),
      .l1_bytes = option_or(options, "l1_bytes", host->l1_bytes),
      .l2_bytes = option_or(options, "l2_bytes", host->l2_bytes),
      .l3_bytes = l3_bytes < 0 ? host->l3_bytes : l3_bytes,
  };
  memcpy(hardware->name, host->name, sizeof hardware->name);
  return LOOM_OK;
}

/* The identity spells out only what departs from the CPU's name, in one order. */
static void describe_code(x86_target *target, const loom_x86_cpu *cpu) {
  char changes[LOOM_X86_LIST_BYTES] = "", width[32] = "";
  loom_x86_list(cpu->features & ~cpu->usual, ",+", changes);
  loom_x86_list(cpu->usual & ~cpu->features, ",-", changes);
  int bits = target->hardware.vector_bytes * 8;
  if (bits != widest_vector_bits(cpu))
    (void)snprintf(width, sizeof width, " -vector_bits=%d", bits);
  (void)snprintf(target->identity, sizeof target->identity, "llvm-x86 -mcpu=%s%s%s%s", cpu->name,
                 changes[0] == '\0' ? "" : " -mattr=", changes + 1, width);
  (void)snprintf(target->needs, sizeof target->needs, "x86_64");
  loom_x86_list(cpu->features, ",", target->needs);
  target->info = (loom_target_info){.size = sizeof target->info,
                                    .hardware = &target->hardware,
                                    .identity = target->identity,
                                    .executor = "cpu",
                                    .needs = target->needs};
}

/* Static text, or NULL if this machine has no C library for x86-64. */
static const char *find_libc(void) {
#ifdef __x86_64__
  void *libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
  if (libc != NULL) {
    const struct link_map *loaded = NULL;
    int failed = dlinfo(libc, RTLD_DI_LINKMAP, (void *)&loaded);
    dlclose(libc);
    if (failed == 0)
      return loaded->l_name;
  }
#endif
  const char *cross = "/usr/x86_64-linux-gnu/lib/libc.so.6";
  return access(cross, R_OK) == 0 ? cross : NULL;
}

/* LLVM gets the baseline CPU and a list of features, so it uses nothing that `needs` lacks. */
static void describe_machine(x86_target *target, const loom_x86_cpu *cpu) {
  (void)snprintf(target->features, sizeof target->features, "+sse2");
  loom_x86_list(cpu->features, ",+", target->features);
  target->machine = (loom_llvm_machine){.triple = "x86_64-unknown-linux-gnu",
                                        .baseline_cpu = "x86-64",
                                        .features = target->features,
                                        .tune_cpu = cpu->name,
                                        .vector_bits = target->hardware.vector_bytes * 8,
                                        .cannot_round = !loom_x86_has(cpu, "sse4.2"),
                                        .cannot_fuse = !loom_x86_has(cpu, "fma"),
                                        .masks_tails = loom_x86_has(cpu, "avx512f"),
                                        .runtime = "runtime-x86_64.o",
                                        .libc = find_libc()};
}

static loom_status set_up(x86_target *target, const loom_options *options,
                          const loom_hardware *host, loom_error *error) {
  loom_x86_cpu cpu;
  LOOM_TRY(check_triple(loom_options_text(options, "mtriple"), error));
  LOOM_TRY(loom_x86_cpu_choose(loom_options_text(options, "mcpu"),
                               loom_options_text(options, "mattr"), &cpu, error));
  LOOM_TRY(describe_hardware(options, host, &cpu, &target->hardware, error));
  describe_code(target, &cpu);
  describe_machine(target, &cpu);
  return loom_llvm_create(&target->machine, &target->compiler, error);
}

static void destroy(void *self) {
  x86_target *target = self;
  if (target != NULL)
    loom_llvm_destroy(target->compiler);
  free(target);
}

static loom_status create(const loom_options *options, const loom_hardware *host, void **self,
                          loom_error *error) {
  x86_target *target = calloc(1, sizeof *target);
  if (target == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  loom_status status = set_up(target, options, host, error);
  if (status == LOOM_OK)
    *self = target;
  else
    destroy(target);
  return status;
}

static const loom_target_info *describe(void *self) {
  return &((x86_target *)self)->info;
}

static loom_status build(void *self, const loom_program *program, const void **code,
                         size_t *size_bytes, loom_error *error) {
  return loom_llvm_build(((x86_target *)self)->compiler, program, code, size_bytes, error);
}

static loom_status emit_module(void *self, const loom_module_spec *spec, loom_error *error) {
  return loom_llvm_emit_module(((x86_target *)self)->compiler, spec, error);
}

static bool accepts(const char *kind, const char *triple) {
  return strcmp(kind, "llvm") == 0 && (triple == NULL || is_x86_64(triple));
}

static const loom_target_api api = {.size = sizeof api,
                                    .create = create,
                                    .destroy = destroy,
                                    .describe = describe,
                                    .build = build,
                                    .emit_module = emit_module,
                                    .accepts = accepts};

const loom_plugin *loom_plugin_describe(void) {
  static const loom_plugin plugin = {
      .size = sizeof plugin,
      .abi_version = LOOM_ABI_VERSION,
      .kind = LOOM_PLUGIN_TARGET,
      .name = "llvm-x86",
      .description = "x86-64 CPUs through LLVM, with SSE4.2, AVX2 or AVX-512 vectors",
      .options = schema,
      .api = &api};
  return &plugin;
}

/* The tables of CPUs and features. LLVM's C API can neither list its own nor check a name without
 * printing or aborting. */
#include "cpu.h"

#include <stdio.h>
#include <string.h>

#include "llvm/compiler.h"

#define COUNT(array) (sizeof(array) / sizeof(array)[0])
#define NAME_BYTES 32

/* Every list of names in this file is separated by commas. */
typedef struct feature_row {
  const char *name;
  const char *implies; /* as LLVM has it */
  bool unused;         /* accepted in mattr, and never passed to LLVM */
} feature_row;

/* Executors and modules can check for each one that is used. */
static const feature_row feature_rows[] = {
    {.name = "sse4.2", .implies = "sse4.1"},
    {.name = "popcnt"},
    {.name = "avx", .implies = "sse4.2"},
    {.name = "avx2", .implies = "avx"},
    {.name = "fma", .implies = "avx"},
    {.name = "f16c", .implies = "avx"},
    {.name = "bmi"},
    {.name = "bmi2"},
    {.name = "lzcnt"},
    {.name = "movbe"},
    {.name = "fma4", .implies = "avx,sse4a"},
    {.name = "xop", .implies = "fma4"},
    {.name = "tbm"},
    {.name = "sse4a", .implies = "sse3"},
    {.name = "avx512f", .implies = "avx2,fma,f16c"},
    {.name = "avx512vl", .implies = "avx512f"},
    {.name = "avx512bw", .implies = "avx512f"},
    {.name = "avx512dq", .implies = "avx512f"},
    {.name = "avx512cd", .implies = "avx512f"},
    {.name = "avx512vbmi", .implies = "avx512bw"},
    {.name = "avx512vbmi2", .implies = "avx512bw"},
    {.name = "avx512vnni", .implies = "avx512f"},
    {.name = "avx512fp16", .implies = "avx512bw,avx512dq,avx512vl"},
    {.name = "avxvnni", .implies = "avx2"},
    {.name = "gfni"},
    {.name = "sse3", .unused = true},
    {.name = "ssse3", .implies = "sse3", .unused = true},
    {.name = "sse4.1", .implies = "ssse3", .unused = true},
    {.name = "avx512bf16", .implies = "avx512bw", .unused = true},
    {.name = "avx512bitalg", .implies = "avx512bw", .unused = true},
    {.name = "avx512ifma", .implies = "avx512f", .unused = true},
    {.name = "avx512vpopcntdq", .implies = "avx512f", .unused = true},
    {.name = "amx-tile", .unused = true},
    {.name = "amx-int8", .unused = true},
    {.name = "amx-bf16", .unused = true},
};
_Static_assert(COUNT(feature_rows) <= 64, "a set of features has a bit for each");

#define V2 "sse4.2,popcnt"
#define V3 V2 ",avx2,fma,f16c,bmi,bmi2,lzcnt,movbe"
#define V4 V3 ",avx512vl,avx512bw,avx512dq,avx512cd"
#define ICE_LAKE V4 ",avx512vbmi,avx512vbmi2,avx512vnni,gfni"
#define PILEDRIVER V2 ",fma,f16c,bmi,lzcnt,xop,tbm"

static const struct {
  const char *name, *features;
} cpu_rows[] = {
    {"x86-64", ""},
    {"x86-64-v2", V2},
    {"x86-64-v3", V3},
    {"x86-64-v4", V4},
    {"nehalem", V2},
    {"corei7", V2},
    {"westmere", V2},
    {"sandybridge", V2 ",avx"},
    {"corei7-avx", V2 ",avx"},
    {"ivybridge", V2 ",f16c"},
    {"core-avx-i", V2 ",f16c"},
    {"haswell", V3},
    {"core-avx2", V3},
    {"broadwell", V3},
    {"skylake", V3},
    {"skylake-avx512", V4},
    {"skx", V4},
    {"cascadelake", V4 ",avx512vnni"},
    {"cooperlake", V4 ",avx512vnni"},
    {"cannonlake", V4 ",avx512vbmi"},
    {"icelake-client", ICE_LAKE},
    {"icelake-server", ICE_LAKE},
    {"tigerlake", ICE_LAKE},
    {"rocketlake", ICE_LAKE},
    {"sapphirerapids", ICE_LAKE ",avx512fp16,avxvnni"},
    {"emeraldrapids", ICE_LAKE ",avx512fp16,avxvnni"},
    {"graniterapids", ICE_LAKE ",avx512fp16,avxvnni"},
    {"graniterapids-d", ICE_LAKE ",avx512fp16,avxvnni"},
    {"alderlake", V3 ",avxvnni,gfni"},
    {"raptorlake", V3 ",avxvnni,gfni"},
    {"meteorlake", V3 ",avxvnni,gfni"},
    {"arrowlake", V3 ",avxvnni,gfni"},
    {"arrowlake-s", V3 ",avxvnni,gfni"},
    {"lunarlake", V3 ",avxvnni,gfni"},
    {"pantherlake", V3 ",avxvnni,gfni"},
    {"gracemont", V3 ",avxvnni,gfni"},
    {"sierraforest", V3 ",avxvnni,gfni"},
    {"grandridge", V3 ",avxvnni,gfni"},
    {"clearwaterforest", V3 ",avxvnni,gfni"},
    {"silvermont", V2 ",movbe"},
    {"slm", V2 ",movbe"},
    {"goldmont", V2 ",movbe"},
    {"goldmont-plus", V2 ",movbe"},
    {"tremont", V2 ",movbe,gfni"},
    {"knl", V3 ",avx512cd"},
    {"knm", V3 ",avx512cd"},
    {"btver2", V2 ",f16c,bmi,lzcnt,movbe,sse4a"},
    {"bdver1", V2 ",lzcnt,xop"},
    {"bdver2", PILEDRIVER},
    {"bdver3", PILEDRIVER},
    {"bdver4", V3 ",xop,tbm"},
    {"znver1", V3 ",sse4a"},
    {"znver2", V3 ",sse4a"},
    {"znver3", V3 ",sse4a"},
    {"znver4", ICE_LAKE ",sse4a"},
    {"znver5", ICE_LAKE ",sse4a,avxvnni"},
};

/* Takes the first name off a list, cut short if it is longer than any real one. */
static bool next_name(const char **list, char name[NAME_BYTES]) {
  if (*list == NULL)
    return false;
  *list += strspn(*list, ", ");
  size_t length = strcspn(*list, ", ");
  (void)snprintf(name, NAME_BYTES, "%.*s", (int)length, *list);
  *list += length;
  return length > 0;
}

/* The fewest insertions, deletions and changes of a letter from one name to the other. */
static size_t distance(const char *given, const char *known) {
  size_t row[NAME_BYTES], length = strlen(known);
  for (size_t j = 0; j <= length; j++)
    row[j] = j;
  for (; *given != '\0'; given++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= length; j++) {
      size_t changed = diagonal + (*given != known[j - 1]);
      size_t moved = 1 + (row[j] < row[j - 1] ? row[j] : row[j - 1]);
      diagonal = row[j];
      row[j] = changed < moved ? changed : moved;
    }
  }
  return row[length];
}

static const char *nearer(const char *given, const char *best, const char *other) {
  return best == NULL || distance(given, other) < distance(given, best) ? other : best;
}

/* 0 for an unknown name. */
static uint64_t feature_bit(const char *name) {
  for (size_t i = 0; i < COUNT(feature_rows); i++)
    if (strcmp(feature_rows[i].name, name) == 0)
      return (uint64_t)1 << i;
  return 0;
}

/* The listed features, and all that they imply. */
static uint64_t with_implied(const char *list) {
  uint64_t features = 0;
  for (char name[NAME_BYTES]; next_name(&list, name);) {
    uint64_t bit = feature_bit(name);
    features |= bit | with_implied(feature_rows[__builtin_ctzll(bit)].implies);
  }
  return features;
}

/* Drops the features `removed`, and all that imply one of them. */
static uint64_t without(uint64_t features, uint64_t removed) {
  for (size_t i = 0; i < COUNT(feature_rows); i++)
    if ((with_implied(feature_rows[i].name) & removed) != 0)
      features &= ~((uint64_t)1 << i);
  return features;
}

static bool find_cpu(const char *name, loom_x86_cpu *cpu) {
  for (size_t i = 0; i < COUNT(cpu_rows); i++)
    if (strcmp(cpu_rows[i].name, name) == 0) {
      uint64_t features = with_implied(cpu_rows[i].features);
      *cpu = (loom_x86_cpu){.name = cpu_rows[i].name, .features = features, .usual = features};
      return true;
    }
  return false;
}

/* A virtual machine may hide some of what its CPU's name stands for. */
static void find_host(loom_x86_cpu *cpu) {
#ifdef __x86_64__
  if (!find_cpu(loom_llvm_host_cpu(), cpu))
    *cpu = (loom_x86_cpu){.name = loom_llvm_host_cpu()};
  const char *list = loom_llvm_host_features();
  uint64_t present = 0;
  for (char name[NAME_BYTES]; next_name(&list, name);)
    if (name[0] == '+')
      present |= feature_bit(name + 1);
  cpu->features = without(present, ~present);
#else
  find_cpu("x86-64-v2", cpu);
#endif
}

static loom_status unknown_cpu(const char *name, loom_error *error) {
  const char *nearest = "native";
  for (size_t i = 0; i < COUNT(cpu_rows); i++)
    nearest = nearer(name, nearest, cpu_rows[i].name);
  return loom_fail(error, LOOM_BAD_INPUT, "unknown mcpu '%s'; the nearest is '%s'", name, nearest);
}

static loom_status unknown_feature(const char *name, loom_error *error) {
  const char *nearest = NULL;
  for (size_t i = 0; i < COUNT(feature_rows); i++)
    nearest = nearer(name, nearest, feature_rows[i].name);
  return loom_fail(error, LOOM_BAD_INPUT, "unknown mattr feature '%s'; the nearest is '%s'", name,
                   nearest);
}

loom_status loom_x86_cpu_choose(const char *mcpu, const char *mattr, loom_x86_cpu *cpu,
                                loom_error *error) {
  if (mcpu == NULL || strcmp(mcpu, "native") == 0)
    find_host(cpu);
  else if (!find_cpu(mcpu, cpu))
    return unknown_cpu(mcpu, error);
  for (char item[NAME_BYTES]; next_name(&mattr, item);) {
    const char *name = item + (item[0] == '+' || item[0] == '-');
    if (feature_bit(name) == 0)
      return unknown_feature(name, error);
    cpu->features = item[0] == '-' ? without(cpu->features, feature_bit(name))
                                   : cpu->features | with_implied(name);
  }
  return LOOM_OK;
}

bool loom_x86_has(const loom_x86_cpu *cpu, const char *feature) {
  return (cpu->features & feature_bit(feature)) != 0;
}

void loom_x86_list(uint64_t features, const char *lead, char list[LOOM_X86_LIST_BYTES]) {
  for (size_t i = 0; i < COUNT(feature_rows); i++)
    if ((features >> i & 1) != 0 && !feature_rows[i].unused) {
      size_t length = strlen(list);
      (void)snprintf(list + length, LOOM_X86_LIST_BYTES - length, "%s%s", lead,
                     feature_rows[i].name);
    }
}

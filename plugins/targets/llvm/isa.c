/* Looks up CPUs and features, and follows what features imply. */
#include "llvm/isa.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

enum { NAME_BYTES = 32, MAX_NAMES = 128 };

static bool starts_with_word(const char *triple, const char *word) {
  size_t length = strcspn(triple, "-");
  return word != NULL && strlen(word) == length && strncmp(triple, word, length) == 0;
}

bool loom_isa_serves(const loom_isa *isa, const char *triple) {
  if (triple == NULL)
    triple = LOOM_HOST_ARCHITECTURE;
  return starts_with_word(triple, isa->architecture) || starts_with_word(triple, isa->alias);
}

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

/* 0 for an unknown name. */
static uint64_t feature_bit(const loom_isa *isa, const char *name) {
  for (size_t i = 0; i < isa->feature_count; i++)
    if (strcmp(isa->features[i].name, name) == 0)
      return (uint64_t)1 << i;
  return 0;
}

/* The listed features, and all that they imply. */
static uint64_t with_implied(const loom_isa *isa, const char *list) {
  uint64_t features = 0;
  for (char name[NAME_BYTES]; next_name(&list, name);) {
    uint64_t bit = feature_bit(isa, name);
    assert(bit != 0);
    features |= bit | with_implied(isa, isa->features[__builtin_ctzll(bit)].implies);
  }
  return features;
}

/* Drops the features `removed`, and all that imply one of them. */
static uint64_t without(const loom_isa *isa, uint64_t features, uint64_t removed) {
  for (size_t i = 0; i < isa->feature_count; i++)
    if ((with_implied(isa, isa->features[i].name) & removed) != 0)
      features &= ~((uint64_t)1 << i);
  return features;
}

bool loom_cpu_find(const loom_isa *isa, const char *name, loom_cpu *cpu) {
  assert(isa->feature_count <= 64 && isa->cpu_count < MAX_NAMES);
  for (size_t i = 0; i < isa->cpu_count; i++)
    if (strcmp(isa->cpus[i].name, name) == 0) {
      uint64_t features = with_implied(isa, isa->cpus[i].features);
      *cpu = (loom_cpu){
          .isa = isa, .name = isa->cpus[i].name, .features = features, .usual = features};
      return true;
    }
  return false;
}

void loom_cpu_set_present(loom_cpu *cpu, const char *list) {
  uint64_t present = 0;
  for (char name[NAME_BYTES]; next_name(&list, name);)
    if (name[0] == '+')
      present |= feature_bit(cpu->isa, name + 1);
  cpu->features = without(cpu->isa, present, ~present);
}

static loom_status unknown_cpu(const loom_isa *isa, const char *name, loom_error *error) {
  const char *names[MAX_NAMES] = {"native"};
  for (size_t i = 0; i < isa->cpu_count; i++)
    names[i + 1] = isa->cpus[i].name;
  return loom_fail_unknown(error, "mcpu", name, names, isa->cpu_count + 1);
}

static loom_status unknown_feature(const loom_isa *isa, const char *name, loom_error *error) {
  const char *names[MAX_NAMES] = {NULL};
  for (size_t i = 0; i < isa->feature_count; i++)
    names[i] = isa->features[i].name;
  return loom_fail_unknown(error, "mattr feature", name, names, isa->feature_count);
}

loom_status loom_cpu_choose(const loom_options *options, loom_cpu *cpu, loom_error *error) {
  const loom_isa *isa = cpu->isa;
  const char *mcpu = loom_options_text(options, "mcpu");
  const char *mattr = loom_options_text(options, "mattr");
  if (mcpu != NULL && strcmp(mcpu, "native") != 0 && !loom_cpu_find(isa, mcpu, cpu))
    return unknown_cpu(isa, mcpu, error);
  for (char item[NAME_BYTES]; next_name(&mattr, item);) {
    const char *name = item + (item[0] == '+' || item[0] == '-');
    if (feature_bit(isa, name) == 0)
      return unknown_feature(isa, name, error);
    cpu->features = item[0] == '-' ? without(isa, cpu->features, feature_bit(isa, name))
                                   : cpu->features | with_implied(isa, name);
  }
  return LOOM_OK;
}

bool loom_cpu_offers(const loom_cpu *cpu, const char *feature) {
  return (cpu->features & feature_bit(cpu->isa, feature)) != 0;
}

void loom_isa_list(const loom_isa *isa, uint64_t features, const char *lead,
                   char list[LOOM_FEATURE_LIST_BYTES]) {
  for (size_t i = 0; i < isa->feature_count; i++)
    if ((features >> i & 1) != 0 && !isa->features[i].unused) {
      size_t length = strlen(list);
      (void)snprintf(list + length, LOOM_FEATURE_LIST_BYTES - length, "%s%s", lead,
                     isa->features[i].name);
    }
}

/* Random numbers by SplitMix64. */
#include "base/numbers.h"
#include "loom/base.h"

loom_random loom_random_start(uint64_t seed, uint64_t stream) {
  return (loom_random){loom_scramble(loom_scramble(seed + 1) + stream)};
}

uint64_t loom_random_bits(loom_random *random) {
  random->state += 0x9e3779b97f4a7c15U;
  return loom_scramble(random->state);
}

uint64_t loom_random_below(loom_random *random, uint64_t bound) {
  return loom_random_bits(random) % bound;
}

double loom_random_unit(loom_random *random) {
  return (double)(loom_random_bits(random) >> 11) * 0x1p-53;
}

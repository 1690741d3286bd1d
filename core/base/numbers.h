/* Integer arithmetic and hashing that many stages share. */
#ifndef LOOM_BASE_NUMBERS_H
#define LOOM_BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

static inline int64_t loom_least(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t loom_most(int64_t a, int64_t b) {
  return a > b ? a : b;
}

/* These four need a positive divisor. */
static inline int64_t loom_floor_div(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0);
}

static inline int64_t loom_floor_mod(int64_t value, int64_t divisor) {
  return value % divisor + (value % divisor < 0 ? divisor : 0);
}

static inline int64_t loom_ceil_div(int64_t value, int64_t divisor) {
  return value / divisor + (value % divisor > 0);
}

static inline int64_t loom_round_up(int64_t value, int64_t divisor) {
  return loom_ceil_div(value, divisor) * divisor;
}

static inline int64_t loom_gcd(int64_t a, int64_t b) {
  while (b != 0) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a < 0 ? -a : a;
}

/* The finaliser of SplitMix64. Seeds depend on it, so it never changes. */
static inline uint64_t loom_scramble(uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

/* 64-bit FNV-1a. Task keys in logs depend on it, so it never changes. */
static inline uint64_t loom_hash_bytes(const void *data, size_t size_bytes) {
  uint64_t hash = 0xcbf29ce484222325U;
  for (size_t i = 0; i < size_bytes; i++)
    hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
  return hash;
}

#endif

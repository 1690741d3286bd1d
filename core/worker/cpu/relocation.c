/* Patches addresses into code, as each architecture's ELF supplement defines. */
#include "worker/cpu/relocation.h"

#include <string.h>

#include "base/arena.h"
#include "base/numbers.h"

enum { PAGE_BITS = 12, PAGE_MASK = (1 << PAGE_BITS) - 1 };

static const loom_relocation kinds[] = {
#ifdef __x86_64__
    {R_X86_64_64, 8, .form = LOOM_RELOCATE_ADDRESS},
    {R_X86_64_PC64, 8, .form = LOOM_RELOCATE_DISTANCE},
    {R_X86_64_PC32, 4, .form = LOOM_RELOCATE_DISTANCE},
    {R_X86_64_PLT32, 4, .form = LOOM_RELOCATE_DISTANCE},
    {R_X86_64_GOTPCREL, 4, .form = LOOM_RELOCATE_DISTANCE, .through_table = true},
    {R_X86_64_GOTPCRELX, 4, .form = LOOM_RELOCATE_DISTANCE, .through_table = true},
    {R_X86_64_REX_GOTPCRELX, 4, .form = LOOM_RELOCATE_DISTANCE, .through_table = true},
#else
    {R_AARCH64_ABS64, 8, .form = LOOM_RELOCATE_ADDRESS},
    {R_AARCH64_PREL64, 8, .form = LOOM_RELOCATE_DISTANCE},
    {R_AARCH64_PREL32, 4, .form = LOOM_RELOCATE_DISTANCE},
    {R_AARCH64_CALL26, 4, .form = LOOM_RELOCATE_BRANCH},
    {R_AARCH64_JUMP26, 4, .form = LOOM_RELOCATE_BRANCH},
    {R_AARCH64_ADR_PREL_PG_HI21, 4, .form = LOOM_RELOCATE_PAGE},
    {R_AARCH64_ADD_ABS_LO12_NC, 4, .form = LOOM_RELOCATE_PAGE_OFFSET},
    {R_AARCH64_LDST8_ABS_LO12_NC, 4, .form = LOOM_RELOCATE_PAGE_OFFSET},
    {R_AARCH64_LDST16_ABS_LO12_NC, 4, .form = LOOM_RELOCATE_PAGE_OFFSET, .scale_bits = 1},
    {R_AARCH64_LDST32_ABS_LO12_NC, 4, .form = LOOM_RELOCATE_PAGE_OFFSET, .scale_bits = 2},
    {R_AARCH64_LDST64_ABS_LO12_NC, 4, .form = LOOM_RELOCATE_PAGE_OFFSET, .scale_bits = 3},
    {R_AARCH64_LDST128_ABS_LO12_NC, 4, .form = LOOM_RELOCATE_PAGE_OFFSET, .scale_bits = 4},
    {R_AARCH64_ADR_GOT_PAGE, 4, .form = LOOM_RELOCATE_PAGE, .through_table = true},
    {R_AARCH64_LD64_GOT_LO12_NC, 4, .form = LOOM_RELOCATE_PAGE_OFFSET, .scale_bits = 3,
     .through_table = true},
#endif
};

const loom_relocation *loom_relocation_find(uint32_t type) {
  for (size_t i = 0; i < LOOM_COUNT(kinds); i++)
    if (kinds[i].type == type)
      return &kinds[i];
  return NULL;
}

static bool fits(uint64_t distance, int bits) {
  return (distance + ((uint64_t)1 << (bits - 1))) >> bits == 0;
}

static void set_field(uint8_t *place, int first_bit, int bits, uint64_t value) {
  uint32_t word = 0, mask = ((1U << bits) - 1) << first_bit;
  memcpy(&word, place, sizeof word);
  word = (word & ~mask) | ((uint32_t)value << first_bit & mask);
  memcpy(place, &word, sizeof word);
}

/* An `adrp` at the end of a page can give a wrong address on the Cortex-A53 (erratum 843419), so
 * one whose page is near becomes an `adr`. */
static bool point_to_page(uint8_t *place, uint64_t target) {
  uint64_t page = target & ~(uint64_t)PAGE_MASK, distance = page - (uintptr_t)place;
  bool near = fits(distance, 21);
  uint64_t field = near ? distance : (page >> PAGE_BITS) - ((uintptr_t)place >> PAGE_BITS);
  set_field(place, 31, 1, !near);
  set_field(place, 29, 2, field);
  set_field(place, 5, 19, field >> 2);
  return fits(field, 21);
}

bool loom_relocation_apply(const loom_relocation *kind, uint8_t *place, uint64_t target) {
  uint64_t distance = target - (uintptr_t)place;
  switch (kind->form) {
  case LOOM_RELOCATE_ADDRESS:
    memcpy(place, &target, kind->size_bytes);
    return true;
  case LOOM_RELOCATE_DISTANCE:
    memcpy(place, &distance, kind->size_bytes);
    return kind->size_bytes == 8 || fits(distance, 32);
  case LOOM_RELOCATE_BRANCH:
    set_field(place, 0, 26, distance >> 2);
    return fits(distance, 28);
  case LOOM_RELOCATE_PAGE:
    return point_to_page(place, target);
  case LOOM_RELOCATE_PAGE_OFFSET:
    set_field(place, 10, 12, (target & PAGE_MASK) >> kind->scale_bits);
    return target % (1U << kind->scale_bits) == 0;
  }
  return false;
}

/* The flat list of what a user wrote. */
#include "config/entries.h"

#include <stdlib.h>
#include <string.h>

loom_status loom_entries_add(loom_entries *entries, loom_entry entry, loom_error *error) {
  loom_entry *added = loom_arena_copy(entries->arena, &entry, sizeof entry);
  if (added == NULL || entry.path == NULL || entry.place == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  loom_entry **link = &entries->first;
  while (*link != NULL && (loom_entry_is_flag(added) || !loom_entry_is_flag(*link)))
    link = &(*link)->next;
  added->next = *link;
  *link = added;
  return LOOM_OK;
}

void loom_entries_drop(loom_entries *entries, const char *path, const loom_entry *end) {
  for (loom_entry **link = &entries->first; *link != end;) {
    if (loom_path_below((*link)->path, path) != NULL)
      *link = (*link)->next;
    else
      link = &(*link)->next;
  }
}

const char *loom_entry_locate(const loom_entry *entry, const char *path, loom_arena *arena) {
  const char *home = getenv("HOME");
  if (strncmp(path, "~/", 2) == 0 && home != NULL)
    return loom_arena_format(arena, "%s%s", home, path + 1);
  if (loom_entry_is_flag(entry) || path[0] == '/')
    return path;
  return loom_arena_format(arena, "%s%s", entry->folder, path);
}

loom_status loom_entry_require_value(const loom_entry *entry, loom_error *error) {
  if (entry->kind != LOOM_ENTRY_SCALAR)
    return loom_fail(error, LOOM_BAD_INPUT, "%s takes one value, not a %s", entry->path,
                     entry->kind == LOOM_ENTRY_LIST ? "list" : "map");
  if (entry->value[0] == '\0')
    return loom_fail(error, LOOM_BAD_INPUT, "%s has no value", entry->path);
  return LOOM_OK;
}

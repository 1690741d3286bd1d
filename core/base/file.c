/* Reads and writes whole files. */
#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

loom_status loom_file_read(const char *path, loom_text *content, loom_error *error) {
  FILE *file = fopen(path, "rbe");
  if (file == NULL)
    return loom_fail(error, LOOM_BAD_INPUT, "%s: cannot read: %s", path, strerror(errno));
  char chunk[16384];
  while (!content->failed && !feof(file) && !ferror(file))
    loom_text_append(content, chunk, fread(chunk, 1, sizeof chunk, file));
  int cause = ferror(file) ? errno : 0;
  (void)fclose(file);
  if (cause != 0)
    return loom_fail(error, LOOM_BAD_INPUT, "%s: cannot read: %s", path, strerror(cause));
  return content->failed ? loom_fail(error, LOOM_NO_MEMORY, "%s: out of memory", path) : LOOM_OK;
}

loom_status loom_fail_to_write(const char *path, int cause, loom_error *error) {
  return loom_fail(error, LOOM_FAILED, "%s: cannot write: %s", path, strerror(cause));
}

loom_status loom_file_write(const char *path, const void *data, size_t size_bytes,
                            loom_error *error) {
  char draft[PATH_MAX];
  if (snprintf(draft, sizeof draft, "%s.%d.tmp", path, (int)getpid()) >= (int)sizeof draft)
    return loom_fail_to_write(path, ENAMETOOLONG, error);
  FILE *file = fopen(draft, "wbe");
  if (file == NULL)
    return loom_fail_to_write(path, errno, error);
  bool written = size_bytes == 0 || fwrite(data, 1, size_bytes, file) == size_bytes;
  if (fclose(file) == 0 && written && rename(draft, path) == 0)
    return LOOM_OK;
  int cause = errno;
  unlink(draft);
  return loom_fail_to_write(path, cause, error);
}

static bool make_one_folder(const char *path) {
  struct stat found;
  if (stat(path, &found) != 0)
    return mkdir(path, 0777) == 0 || errno == EEXIST;
  errno = ENOTDIR;
  return S_ISDIR(found.st_mode);
}

loom_status loom_folder_make(const char *path, loom_error *error) {
  char parent[PATH_MAX];
  size_t length = strlen(path);
  bool made = length > 0 && length < sizeof parent;
  errno = length == 0 ? ENOENT : ENAMETOOLONG;
  for (size_t end = 1; made && end <= length; end++) {
    if (path[end] != '/' && path[end] != '\0')
      continue;
    memcpy(parent, path, end);
    parent[end] = '\0';
    made = make_one_folder(parent);
  }
  if (!made)
    return loom_fail(error, LOOM_FAILED, "%s: cannot make the folder: %s", path, strerror(errno));
  return LOOM_OK;
}

/* The result may lie in `buffer`. NULL for a path that is too long. */
static const char *parent_of(const char *path, char buffer[PATH_MAX]) {
  return snprintf(buffer, PATH_MAX, "%s", path) < PATH_MAX ? dirname(buffer) : NULL;
}

loom_status loom_folder_make_parent(const char *path, loom_error *error) {
  char buffer[PATH_MAX];
  const char *parent = parent_of(path, buffer);
  return parent != NULL ? loom_folder_make(parent, error)
                        : loom_fail_to_write(path, ENAMETOOLONG, error);
}

loom_status loom_file_prepare(const char *path, loom_error *error) {
  LOOM_TRY(loom_folder_make_parent(path, error));
  struct stat found;
  if (stat(path, &found) == 0 && S_ISDIR(found.st_mode))
    return loom_fail_to_write(path, EISDIR, error);
  char buffer[PATH_MAX];
  const char *parent = parent_of(path, buffer);
  return parent != NULL && access(parent, W_OK) == 0 ? LOOM_OK
                                                     : loom_fail_to_write(path, errno, error);
}

bool loom_files_are_same(const char *path, const char *other) {
  struct stat a, b;
  return stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
         a.st_ino == b.st_ino;
}

loom_status loom_folder_make_temporary(const char *parent, loom_arena *arena, char **folder,
                                       loom_error *error) {
  const char *variable = parent == NULL ? "TMPDIR: " : "";
  if (parent == NULL)
    parent = getenv("TMPDIR");
  if (parent == NULL || *parent == '\0')
    parent = "/tmp";
  char *path = loom_arena_format(arena, "%s/loomtune-XXXXXX", parent);
  if (path == NULL)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  if (mkdtemp(path) == NULL)
    return loom_fail(error, LOOM_FAILED, "%s%s: cannot write in the folder: %s", variable, parent,
                     strerror(errno));
  *folder = path;
  return LOOM_OK;
}

void loom_folder_remove(const char *path) {
  DIR *folder = opendir(path);
  if (folder == NULL)
    return;
  for (const struct dirent *entry = readdir(folder); entry != NULL; entry = readdir(folder))
    unlinkat(dirfd(folder), entry->d_name, 0);
  closedir(folder);
  rmdir(path);
}

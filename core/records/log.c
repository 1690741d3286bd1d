/* Reads and appends to logs. A log is JSON lines, one record each, and is never rewritten.
 *
 * A crash can tear the last line. The next append ends that line and goes on below it, so a torn
 * line may stand anywhere: it is one that begins as a record does, but is no JSON. */
#include "records/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LAYOUTS_FIELD "layouts"
#define RECORD_OPENING "{\"version\""

struct loom_log {
  const char *path;
  int descriptor;
};

typedef struct scanner {
  const char *path;
  const loom_log_visitor *visitor;
  int64_t line;
  bool saw_record;
} scanner;

static bool is_torn(const scanner *scan, const char *text, size_t length) {
  /* After a power cut, a file system may leave zeros where the data was to go. */
  if (scan->saw_record)
    return text[0] == '{' || text[0] == '\0';
  return memcmp(text, RECORD_OPENING,
                length < strlen(RECORD_OPENING) ? length : strlen(RECORD_OPENING)) == 0;
}

static loom_status skip_if_torn(const scanner *scan, const char *text, size_t length,
                                loom_error *error) {
  if (!is_torn(scan, text, length))
    return loom_fail(error, LOOM_BAD_INPUT,
                     "%s:%" PRId64 ": not a loomtune record: expected a JSON object on one line",
                     scan->path, scan->line);
  loom_error warning;
  loom_fail(&warning, LOOM_OK, "%s:%" PRId64 ": skipped a torn record", scan->path, scan->line);
  if (scan->visitor->warn)
    scan->visitor->warn(scan->visitor->context, warning.text);
  return LOOM_OK;
}

static loom_status visit_layouts(scanner *scan, const cJSON *choice, loom_error *error) {
  scan->saw_record = true;
  const loom_log_visitor *visitor = scan->visitor;
  loom_status status =
      visitor->layouts ? visitor->layouts(visitor->context, choice, error) : LOOM_OK;
  return status == LOOM_OK ? LOOM_OK
                           : loom_fail_at(error, status, "%s:%" PRId64, scan->path, scan->line);
}

static loom_status visit_json(scanner *scan, const cJSON *json, loom_error *error) {
  const cJSON *choice = cJSON_GetObjectItemCaseSensitive(json, LAYOUTS_FIELD);
  double version = cJSON_GetNumberValue(cJSON_GetObjectItemCaseSensitive(json, "version"));
  if (cJSON_IsObject(choice) && version == LOOM_RECORD_VERSION &&
      !cJSON_HasObjectItem(json, "trace"))
    return visit_layouts(scan, choice, error);
  loom_arena arena = {0};
  loom_record record;
  loom_status status = loom_record_from_json(json, &arena, &record, error);
  if (status != LOOM_OK)
    loom_fail_at(error, status, "%s:%" PRId64, scan->path, scan->line);
  else if (scan->visitor->record)
    status = scan->visitor->record(scan->visitor->context, &record, scan->line, error);
  scan->saw_record = true;
  loom_arena_clear(&arena);
  return status;
}

static loom_status visit_line(scanner *scan, char *text, size_t length, loom_error *error) {
  /* Logs joined with `cat` may have a mark on any line. */
  size_t start =
      strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0 ? strlen(BYTE_ORDER_MARK) : 0;
  start += strspn(text + start, " \t\r\n");
  if (start == length)
    return LOOM_OK;
  text += start;
  length -= start;
  while (text[length - 1] != '\0' && strchr(" \t\r\n", text[length - 1]))
    text[--length] = '\0';

  cJSON *json = strlen(text) == length ? cJSON_ParseWithOpts(text, NULL, true) : NULL;
  loom_status status =
      json ? visit_json(scan, json, error) : skip_if_torn(scan, text, length, error);
  cJSON_Delete(json);
  return status;
}

static loom_status visit_lines(scanner *scan, FILE *file, loom_error *error) {
  /* A device full of zeros is one endless line. */
  if (ungetc(getc(file), file) == '\0')
    return loom_fail(error, LOOM_BAD_INPUT, "%s:1: not a loomtune record: the file is binary",
                     scan->path);
  loom_status status = LOOM_OK;
  char *text = NULL;
  size_t capacity = 0;
  while (status == LOOM_OK && !feof(file)) {
    ssize_t length = ferror(file) ? -1 : getline(&text, &capacity, file);
    scan->line++;
    if (length >= 0)
      status = visit_line(scan, text, (size_t)length, error);
    else if (!feof(file))
      status = loom_fail(error, LOOM_BAD_INPUT, "cannot read %s: %s", scan->path, strerror(errno));
  }
  free(text);
  return status;
}

loom_status loom_log_scan(const char *path, const loom_log_visitor *visitor, loom_error *error) {
  FILE *file = fopen(path, "re");
  if (!file)
    return loom_fail(error, LOOM_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
  scanner scan = {.path = path, .visitor = visitor};
  loom_status status = visit_lines(&scan, file, error);
  (void)fclose(file);
  return status;
}

static loom_status open_and_scan(loom_log *log, const loom_log_visitor *visitor,
                                 loom_error *error) {
  log->descriptor = open(log->path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  struct stat about;
  if (log->descriptor < 0 || fstat(log->descriptor, &about) != 0)
    return loom_fail(error, LOOM_BAD_INPUT, "cannot write the log %s: %s", log->path,
                     strerror(errno));
  /* Reading a pipe or a terminal would wait for ever. */
  if (S_ISFIFO(about.st_mode) || isatty(log->descriptor))
    return loom_fail(error, LOOM_BAD_INPUT, "cannot write the log %s: it is not a file", log->path);
  return loom_log_scan(log->path, visitor, error);
}

loom_status loom_log_open(const char *path, const loom_log_visitor *visitor, loom_log **log,
                          loom_error *error) {
  if (loom_folder_make_parent(path, error) != LOOM_OK)
    return loom_fail_at(error, LOOM_BAD_INPUT, "cannot write the log %s", path);
  loom_log *opened = malloc(sizeof *opened);
  if (!opened)
    return loom_fail(error, LOOM_NO_MEMORY, "out of memory");
  opened->path = path;
  loom_status status = open_and_scan(opened, visitor, error);
  if (status == LOOM_OK)
    *log = opened;
  else
    loom_log_close(opened);
  return status;
}

void loom_log_close(loom_log *log) {
  if (log && log->descriptor >= 0)
    close(log->descriptor);
  free(log);
}

static void add_line(loom_text *lines, const loom_record *record) {
  cJSON *json = loom_record_to_json(record);
  char *line = json ? cJSON_PrintUnformatted(json) : NULL;
  if (line)
    loom_text_format(lines, "%s\n", line);
  else
    lines->failed = true;
  cJSON_free(line);
  cJSON_Delete(json);
}

static bool ends_in_mid_line(int descriptor) {
  off_t size = lseek(descriptor, 0, SEEK_END);
  char last = '\n';
  return size > 0 && pread(descriptor, &last, 1, size - 1) == 1 && last != '\n';
}

/* `lines` starts with a line break, which is written only to end a torn line. */
static loom_status write_lines(const loom_log *log, const loom_text *lines, loom_error *error) {
  size_t done = ends_in_mid_line(log->descriptor) ? 0 : 1;
  while (done < lines->length) {
    ssize_t written = write(log->descriptor, lines->data + done, lines->length - done);
    if (written >= 0)
      done += (size_t)written;
    else if (errno != EINTR)
      return loom_fail(error, LOOM_FAILED, "cannot write the log %s: %s", log->path,
                       strerror(errno));
  }
  return LOOM_OK;
}

/* Clears the lines. */
static loom_status append_lines(const loom_log *log, loom_text *lines, loom_error *error) {
  loom_status status = loom_text_status(lines, error);
  if (status == LOOM_OK && lines->length > 1) {
    /* Where the file system has no locks, O_APPEND alone must do. */
    while (flock(log->descriptor, LOCK_EX) != 0 && errno == EINTR)
      continue;
    status = write_lines(log, lines, error);
    flock(log->descriptor, LOCK_UN);
  }
  loom_text_clear(lines);
  return status;
}

loom_status loom_log_append(loom_log *log, const loom_record *records, size_t count,
                            loom_error *error) {
  loom_text lines = {0};
  loom_text_format(&lines, "\n");
  for (size_t i = 0; i < count; i++)
    add_line(&lines, &records[i]);
  return append_lines(log, &lines, error);
}

loom_status loom_log_append_layouts(loom_log *log, const cJSON *choice, loom_error *error) {
  char *text = cJSON_PrintUnformatted(choice);
  loom_text line = {.failed = !text};
  if (text)
    loom_text_format(&line, "\n" RECORD_OPENING ":%d,\"" LAYOUTS_FIELD "\":%s}\n",
                     LOOM_RECORD_VERSION, text);
  cJSON_free(text);
  return append_lines(log, &line, error);
}

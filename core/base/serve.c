/* The message loop of a builder or a worker. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/frame.h"
#include "base/process.h"

/* The output breaks when its reader dies, however that happens and on whichever machine. */
static void *end_with_reader(void *output) {
  struct pollfd watched = {.fd = (int)(intptr_t)output};
  while (poll(&watched, 1, -1) < 0 && errno == EINTR) {
  }
  _exit(0);
}

/* Crashes are routine here: they must be quick, and leave no core file behind. */
static void crash_plainly(void) {
  static const int faults[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE};
  setrlimit(RLIMIT_CORE, &(struct rlimit){0});
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
    (void)signal(faults[i], SIG_DFL);
}

static bool write_all(int output, const loom_text *stream) {
  for (size_t done = 0; done < stream->length;) {
    ssize_t count = write(output, stream->data + done, stream->length - done);
    if (count < 0 && errno != EINTR)
      return false;
    done += count > 0 ? (size_t)count : 0;
  }
  return true;
}

/* Sets `length` to that of the next whole frame, or to 0 where the input ends first. */
static loom_status read_frame(loom_text *stream, int64_t *length, loom_error *error) {
  while ((*length = loom_frame_length(stream)) == 0) {
    char chunk[65536];
    ssize_t count = read(STDIN_FILENO, chunk, sizeof chunk);
    if (count == 0 || (count < 0 && errno != EINTR))
      return LOOM_OK;
    loom_text_append(stream, chunk, count > 0 ? (size_t)count : 0);
    LOOM_TRY(loom_text_status(stream, error));
  }
  if (*length < 0)
    return loom_fail(error, LOOM_BAD_INPUT, "standard input holds no message from loomtune");
  return LOOM_OK;
}

static loom_status answer_frames(int output, loom_responder *respond, void *context,
                                 loom_error *error) {
  loom_text incoming = {0};
  int64_t length = 0;
  loom_status status = LOOM_OK;
  while ((status = read_frame(&incoming, &length, error)) == LOOM_OK && length > 0) {
    loom_text answer = {0};
    loom_text outgoing = {0};
    respond(context, incoming.data + LOOM_FRAME_HEAD_BYTES, (size_t)length - LOOM_FRAME_HEAD_BYTES,
            &answer);
    loom_stream_drop(&incoming, (size_t)length);
    loom_frame_append(&outgoing, answer.data, answer.length);
    bool sent = !answer.failed && !outgoing.failed && write_all(output, &outgoing);
    loom_text_clear(&answer);
    loom_text_clear(&outgoing);
    if (!sent) {
      status = loom_fail(error, LOOM_FAILED, "cannot send an answer: %s", strerror(errno));
      break;
    }
  }
  loom_text_clear(&incoming);
  return status;
}

loom_status loom_serve(loom_responder *respond, void *context, loom_error *error) {
  int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  if (output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    return loom_fail(error, LOOM_FAILED, "cannot take over standard output: %s", strerror(errno));
  pthread_t watcher;
  int cause = pthread_create(&watcher, NULL, end_with_reader, (void *)(intptr_t)output);
  if (cause != 0)
    return loom_fail(error, LOOM_FAILED, "cannot start a thread: %s", strerror(cause));
  pthread_detach(watcher);
  crash_plainly();
  return answer_frames(output, respond, context, error);
}

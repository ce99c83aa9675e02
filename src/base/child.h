/* child.h: starting a program, talking to it, and learning how it ended.
 *
 * Call order: start; any of the others; release, which leaves no process and no descriptor behind.
 * Any thread may start a child; a qn_child then belongs to one thread at a time. */
#ifndef QN_CHILD_H
#define QN_CHILD_H

#include "base/bytes.h"
#include "base/error.h"

#include <sys/types.h>

typedef enum qn_child_stream {
    QN_CHILD_NULL, /* /dev/null */
    QN_CHILD_INHERIT,
    QN_CHILD_PIPE,
    QN_CHILD_AS_STDOUT, /* for stderr alone: 2>&1 */
} qn_child_stream;

typedef enum qn_child_group {
    QN_CHILD_OUR_GROUP,
    /* With either of these, signals go to the whole group, and it ends when the child does. */
    QN_CHILD_OWN_GROUP,
    QN_CHILD_OWN_SESSION,
} qn_child_group;

typedef struct qn_child_spec {
    const char *const *argv;        /* a first word with no slash is looked up in our own PATH */
    const char *const *environment; /* NAME=VALUE, over ours; the last wins. May be NULL */
    const char *folder;             /* to run in, or NULL; a relative program is found from there */
    qn_child_stream in, out, errors;
    qn_child_group group;
    /* Sent to the child when the *thread* that started it ends; 0 for none. */
    int death_signal;
} qn_child_spec;

/* The status of a child that the host program has reaped itself, or ignores. */
#define QN_STATUS_UNKNOWN (-1)

typedef struct qn_child {
    pid_t pid;           /* 0 unless it was started */
    int in, out, errors; /* our ends of its pipes, which do not block; else -1 */
    bool leads_group;
    bool ended;
    int status; /* once `ended`: as from waitpid, so 0 is success */
} qn_child;

/* The program starts with no signal blocked or ignored. If it cannot be run, this fails with
 * "cannot run PROGRAM: CAUSE", and errno is that cause. */
quern_status qn_child_start(qn_child *child, const qn_child_spec *spec, quern_error *err);

/* Does nothing once the child has ended. */
void qn_child_signal(const qn_child *child, int signal_number);
/* These do not block. Only the first reaps: it sets `ended` and `status`, and ends the group. */
bool qn_child_has_ended(qn_child *child);
bool qn_child_has_exited(const qn_child *child);
bool qn_child_is_stopped(const qn_child *child);
/* Blocks until it has ended, and returns `status`. Drain its pipes first. */
int qn_child_wait(qn_child *child);
/* Closes the pipes, and kills and reaps a child that still runs. Takes a zeroed one too. */
void qn_child_release(qn_child *child);

/* "exited with status 3", "killed by signal 11 (Segmentation fault)". */
typedef struct qn_status_text {
    char text[80];
} qn_status_text;
qn_status_text qn_describe_status(int status);

/* Writes as much as a pipe that does not block will take, and drops that from `*bytes`. A closed
 * pipe is QUERN_CLOSED, and raises no SIGPIPE. */
quern_status qn_pipe_write(int fd, quern_bytes *bytes, quern_error *err);
/* Returns how many bytes it read: 0 if none is there yet. At the end of the pipe, or on an error,
 * it closes `*fd`. A closed one reads as empty. */
size_t qn_pipe_read(int *fd, char *into, size_t size);
/* Sets `*fd` to -1, which it may be already. */
void qn_pipe_close(int *fd);

/* The end of what a child wrote, for the message if it fails. Start from {0}. */
#define QN_TAIL_BYTES 2048
typedef struct qn_tail {
    char data[QN_TAIL_BYTES];
    size_t size;
    bool cut; /* there was more */
} qn_tail;

void qn_tail_add(qn_tail *tail, quern_bytes bytes);
/* From the start of a line, where one was cut, and without the last line end. */
quern_bytes qn_tail_text(const qn_tail *tail);

#endif

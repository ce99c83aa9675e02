/* pipe_writer.h: writing through to a descriptor whose reader may stall: a pipe, socket or
 * terminal.
 *
 * A write that waits ends once `*stop` is set, yet the descriptor's flags, which other processes
 * share, are left alone. Messages give the cause alone. */
#ifndef QN_PIPE_WRITER_H
#define QN_PIPE_WRITER_H

#include "store/stream.h"

/* Start from {0}. */
typedef struct qn_pipe_writer {
    qn_writer writer;
    int fd;
    bool owns_fd, is_socket, preallocates;
    bool may_block; /* so each write is small, and follows a poll */
    const atomic_bool *stop;
} qn_pipe_writer;

quern_status qn_pipe_writer_borrow(qn_pipe_writer *pipe_writer, int fd, const atomic_bool *stop,
                                   quern_error *err);
/* For a device, or a FIFO, whose reader it waits for. */
quern_status qn_pipe_writer_open(qn_pipe_writer *pipe_writer, const char *path, bool is_fifo,
                                 const atomic_bool *stop, quern_error *err);
void qn_pipe_writer_release(qn_pipe_writer *pipe_writer);

/* The usual 64 KiB makes the two ends take turns too often. Does nothing to other files. */
void qn_enlarge_pipe(int fd);

#endif

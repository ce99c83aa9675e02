/* O_NONBLOCK belongs to the open file, which the shell and its other children share. Opening a pipe
 * again through /proc gives us one of our own, and a socket takes the flag with each call. What is
 * left (a terminal, another user's pipe) gets writes as small as a poll promises room for. */
#include "store/pipe_writer.h"

#include "base/file.h"
#include "base/thread.h"
#include "store/path.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FLAGS (O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)

enum { PIPE_BYTES = 1 << 20, READER_CHECK_MS = 10 };

void qn_enlarge_pipe(int fd)
{
    (void)fcntl(fd, F_SETPIPE_SZ, PIPE_BYTES);
}

static ssize_t write_some(const qn_pipe_writer *pipe_writer, quern_bytes bytes)
{
    if (pipe_writer->is_socket)
        return send(pipe_writer->fd, bytes.data, bytes.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    return write(pipe_writer->fd, bytes.data,
                 pipe_writer->may_block ? qn_min(bytes.size, PIPE_BUF) : bytes.size);
}

static quern_status write_through(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    const qn_pipe_writer *pipe_writer = (qn_pipe_writer *)writer;
    if (pipe_writer->preallocates)
        qn_preallocate(pipe_writer->fd, bytes.size);
    for (bool is_full = false; bytes.size;) {
        if (is_full || pipe_writer->may_block)
            QN_TRY(qn_wait_for_fd(pipe_writer->fd, POLLOUT, pipe_writer->stop, err));
        ssize_t written = write_some(pipe_writer, bytes);
        is_full = written < 0 && errno == EAGAIN;
        if (written >= 0)
            bytes = qn_skip(bytes, (size_t)written);
        else if (errno == EPIPE || errno == ECONNRESET)
            return qn_error(err, QUERN_CLOSED, "write: the pipe is closed");
        else if (!is_full && errno != EINTR)
            return qn_error_errno(err, "write");
    }
    return QUERN_OK;
}

static void own(qn_pipe_writer *pipe_writer, int fd, const atomic_bool *stop)
{
    *pipe_writer =
        (qn_pipe_writer){.writer = {write_through}, .fd = fd, .owns_fd = true, .stop = stop};
    qn_enlarge_pipe(fd);
}

quern_status qn_pipe_writer_borrow(qn_pipe_writer *pipe_writer, int fd, const atomic_bool *stop,
                                   quern_error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return qn_error_cause(err);
    int flags = fcntl(fd, F_GETFL);
    if ((flags & O_ACCMODE) == O_RDONLY)
        return qn_error(err, QUERN_SYSTEM, "it is not open for writing");
    bool is_pipe = S_ISFIFO(status.st_mode);
    int again = is_pipe ? open(qn_path_of_descriptor(fd).text, OPEN_FLAGS) : -1;
    if (again >= 0)
        own(pipe_writer, again, stop);
    else
        *pipe_writer =
            (qn_pipe_writer){.writer = {write_through},
                             .fd = fd,
                             .is_socket = S_ISSOCK(status.st_mode),
                             .preallocates = S_ISREG(status.st_mode) && !(flags & O_APPEND) &&
                                             qn_gains_by_preallocation(fd),
                             .may_block = is_pipe || isatty(fd),
                             .stop = stop};
    return QUERN_OK;
}

quern_status qn_pipe_writer_open(qn_pipe_writer *pipe_writer, const char *path, bool is_fifo,
                                 const atomic_bool *stop, quern_error *err)
{
    int fd;
    while ((fd = open(path, OPEN_FLAGS)) < 0) {
        if (!is_fifo || errno != ENXIO)
            return qn_error_cause(err);
        QN_TRY(qn_check_stop(stop, err));
        poll(NULL, 0, READER_CHECK_MS);
    }
    own(pipe_writer, fd, stop);
    return QUERN_OK;
}

void qn_pipe_writer_release(qn_pipe_writer *pipe_writer)
{
    if (pipe_writer->owns_fd)
        close(pipe_writer->fd);
    pipe_writer->owns_fd = false;
}

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

quern_status qn_write_all(int fd, quern_bytes bytes, quern_error *err)
{
    while (bytes.size) {
        ssize_t written = write(fd, bytes.data, bytes.size);
        if (written >= 0)
            bytes = qn_skip(bytes, (size_t)written);
        else if (errno == EPIPE)
            return qn_error(err, QUERN_CLOSED, "write: the pipe is closed");
        else if (errno != EINTR)
            return qn_error_errno(err, "write");
    }
    return QUERN_OK;
}

bool qn_gains_by_preallocation(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == EXT4_SUPER_MAGIC;
}

void qn_preallocate(int fd, size_t size)
{
    if (size >= 256 * QN_KIB)
        (void)fallocate(fd, FALLOC_FL_KEEP_SIZE, lseek(fd, 0, SEEK_CUR), (off_t)size);
}

quern_status qn_read_at(int fd, char *into, size_t size, uint64_t offset, size_t *got,
                        quern_error *err)
{
    for (*got = 0; *got < size;) {
        ssize_t count = pread(fd, into + *got, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return qn_error_errno(err, "read");
    }
    return QUERN_OK;
}

quern_bytes qn_read_head(const char *path, char *room, size_t size)
{
    quern_error unused;
    quern_bytes head = {room, 0};
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0) {
        (void)qn_read_at(fd, room, size, 0, &head.size, &unused);
        close(fd);
    }
    return head;
}

quern_status qn_read_file(const char *path, qn_wire *content, quern_error *err)
{
    return qn_read_file_within(path, SIZE_MAX, content, err);
}

quern_status qn_read_file_within(const char *path, size_t most_bytes, qn_wire *content,
                                 quern_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return qn_error_errno(err, "%s", path);
    char block[16 * QN_KIB];
    ssize_t count;
    do {
        count = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
        qn_wire_raw(content, qn_bytes(block, count > 0 ? (size_t)count : 0));
    } while (count > 0 && !content->failed && content->size <= most_bytes);
    quern_status st = count < 0 ? qn_error_errno(err, "read") : qn_wire_check(content, err);
    if (content->size > most_bytes)
        st = qn_error(err, QUERN_NO_MEMORY, "it does not fit in memory; raise --memory");
    close(fd);
    return qn_error_wrap(err, st, "%s", path);
}

quern_status qn_write_new_file(const char *path, quern_bytes content, quern_error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return qn_error_errno(err, "%s", path);
    quern_status st = qn_write_all(fd, content, err);
    if (close(fd) != 0 && st == QUERN_OK)
        st = qn_error_errno(err, "close");
    if (st != QUERN_OK)
        unlink(path);
    return qn_error_wrap(err, st, "%s", path);
}

/* Not every file system has O_TMPFILE. */
quern_status qn_open_unnamed_file(const char *folder, int *fd, quern_error *err)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/.quern-XXXXXX", folder);
    if ((*fd = mkostemp(path, O_CLOEXEC)) < 0)
        return qn_error_errno(err, "create");
    unlink(path);
    return QUERN_OK;
}

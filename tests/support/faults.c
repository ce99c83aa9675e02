#include "faults.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct shared_state {
    atomic_bool is_on;
    fault planned;
    _Atomic uint64_t calls;
    char first_failed[32];
} shared_state;

static shared_state *shared;
static _Atomic int64_t mapped_bytes;

void faults_join(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0 || ftruncate(fd, sizeof *shared) != 0)
        abort();
    void *page = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED || close(fd) != 0)
        abort();
    shared = page;
}

void faults_begin(fault planned)
{
    shared->planned = planned;
    shared->calls = 0;
    shared->is_on = true;
}

const char *faults_end(void)
{
    shared->is_on = false;
    return shared->calls >= shared->planned.call ? shared->first_failed : NULL;
}

int64_t faults_mapped_bytes(void)
{
    return mapped_bytes;
}

static bool is_planned(fault_kind kind)
{
    return shared && shared->is_on && kind == shared->planned.kind;
}

static bool strikes(fault_kind kind, const char *name, int error)
{
    if (!is_planned(kind))
        return false;
    uint64_t call = ++shared->calls;
    if (call == shared->planned.call)
        (void)snprintf(shared->first_failed, sizeof shared->first_failed, "%s", name);
    else if (call < shared->planned.call || !shared->planned.lasts)
        return false;
    errno = error;
    return true;
}

/* A job with a work folder hashes its program. Ours is large enough for that to take most of the
 * sweep's time. */
static const char *lighter(const char *path)
{
    return strcmp(path, "/proc/self/exe") == 0 ? "/bin/sh" : path;
}

/* The names are the linker's. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses)
 */
/* clang-format off */
#define WRAP_BY_HAND(name, type, parameters) type __real_##name parameters; type __wrap_##name parameters
#define WRAP(name, kind, error, type, failure, parameters, arguments) \
    WRAP_BY_HAND(name, type, parameters) { return strikes(FAULT_##kind, #name, error) ? failure : __real_##name arguments; }

WRAP(malloc, MEMORY, ENOMEM, void *, NULL, (size_t a), (a))
WRAP(calloc, MEMORY, ENOMEM, void *, NULL, (size_t a, size_t b), (a, b))
WRAP(realloc, MEMORY, ENOMEM, void *, NULL, (void *a, size_t b), (a, b))
WRAP(reallocarray, MEMORY, ENOMEM, void *, NULL, (void *a, size_t b, size_t c), (a, b, c))
WRAP(aligned_alloc, MEMORY, ENOMEM, void *, NULL, (size_t a, size_t b), (a, b))
WRAP(strdup, MEMORY, ENOMEM, char *, NULL, (const char *a), (a))
WRAP(vasprintf, MEMORY, ENOMEM, int, -1, (char **a, const char *b, va_list c), (a, b, c))
WRAP(pthread_create, SPAWN, EMFILE, int, EMFILE, (pthread_t *a, void *b, void *(*c)(void *), void *d), (a, b, c, d))
WRAP(fork, SPAWN, EMFILE, pid_t, -1, (void), ())
WRAP(pipe2, SPAWN, EMFILE, int, -1, (int *a, int b), (a, b))
WRAP(eventfd, SPAWN, EMFILE, int, -1, (unsigned a, int b), (a, b))
WRAP(signalfd, SPAWN, EMFILE, int, -1, (int a, const void *b, int c), (a, b, c))
WRAP(open64, OPEN, EMFILE, int, -1, (const char *a, int b, mode_t c), (lighter(a), b, c))
WRAP(openat64, OPEN, EMFILE, int, -1, (int a, const char *b, int c, mode_t d), (a, b, c, d))
WRAP(statx, STATUS, EIO, int, -1, (int a, const char *b, int c, unsigned d, void *e), (a, lighter(b), c, d, e))
WRAP(stat64, STATUS, EIO, int, -1, (const char *a, void *b), (a, b))
WRAP(lstat64, STATUS, EIO, int, -1, (const char *a, void *b), (a, b))
WRAP(fstat64, STATUS, EIO, int, -1, (int a, void *b), (a, b))
WRAP(fstatat64, STATUS, EIO, int, -1, (int a, const char *b, void *c, int d), (a, b, c, d))
WRAP(access, STATUS, EIO, int, -1, (const char *a, int b), (a, b))
WRAP(faccessat, STATUS, EIO, int, -1, (int a, const char *b, int c, int d), (a, b, c, d))
WRAP(realpath, STATUS, EIO, char *, NULL, (const char *a, char *b), (a, b))
WRAP(readlink, STATUS, EIO, ssize_t, -1, (const char *a, char *b, size_t c), (a, b, c))
WRAP(flock, STATUS, EIO, int, -1, (int a, int b), (a, b))
WRAP(fchmod, STATUS, EIO, int, -1, (int a, mode_t b), (a, b))
WRAP(fchown, STATUS, EIO, int, -1, (int a, uid_t b, gid_t c), (a, b, c))
WRAP(mkdir, FULL_DISK, ENOSPC, int, -1, (const char *a, mode_t b), (a, b))
WRAP(mkdtemp, FULL_DISK, ENOSPC, char *, NULL, (char *a), (a))
WRAP(ftruncate64, FULL_DISK, ENOSPC, int, -1, (int a, off_t b), (a, b))
WRAP(rename, RENAME, EIO, int, -1, (const char *a, const char *b), (a, b))
WRAP(renameat2, RENAME, EIO, int, -1, (int a, const char *b, int c, const char *d, unsigned e), (a, b, c, d, e))
WRAP(linkat, RENAME, EIO, int, -1, (int a, const char *b, int c, const char *d, int e), (a, b, c, d, e))
WRAP(getdents64, DELETE, EIO, ssize_t, -1, (int a, void *b, size_t c), (a, b, c))
WRAP(unlinkat, DELETE, EIO, int, -1, (int a, const char *b, int c), (a, b, c))
/* clang-format on */

WRAP_BY_HAND(mmap64, void *, (void *at, size_t size, int protection, int flags, int fd, off_t from))
{
    if (strikes(FAULT_MEMORY, "mmap", ENOMEM))
        return MAP_FAILED;
    mapped_bytes += (int64_t)size;
    return __real_mmap64(at, size, protection, flags, fd, from);
}

/* The library only moves a mapping onto one that it has made for the purpose. */
WRAP_BY_HAND(mremap, void *, (void *from, size_t old_size, size_t size, int flags, void *to))
{
    if (strikes(FAULT_MEMORY, "mremap", ENOMEM))
        return MAP_FAILED;
    mapped_bytes -= (int64_t)old_size;
    return __real_mremap(from, old_size, size, flags, to);
}

WRAP_BY_HAND(munmap, int, (void *at, size_t size))
{
    mapped_bytes -= (int64_t)size;
    return __real_munmap(at, size);
}

/* A pipe has no disk to fail. */
static bool strikes_file(int fd, fault_kind kind, const char *name, int error)
{
    struct stat status;
    return is_planned(kind) && __real_fstat64(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           strikes(kind, name, error);
}

static size_t shortened(size_t size, const char *name)
{
    return strikes(FAULT_SHORT_TRANSFER, name, 0) ? (size + 1) / 2 : size;
}

WRAP_BY_HAND(read, ssize_t, (int fd, void *into, size_t size))
{
    if (fd == STDIN_FILENO)
        return strikes(FAULT_READ, "read", EIO) ? -1
                                                : __real_read(fd, into, shortened(size, "read"));
    return strikes_file(fd, FAULT_READ, "read", EIO) ? -1 : __real_read(fd, into, size);
}

WRAP_BY_HAND(pread64, ssize_t, (int fd, void *into, size_t size, off_t offset))
{
    if (strikes(FAULT_READ, "pread", EIO))
        return -1;
    return __real_pread64(fd, into, shortened(size, "pread"), offset);
}

/* A disk that fills up keeps part of the write. */
WRAP_BY_HAND(write, ssize_t, (int fd, const void *bytes, size_t size))
{
    if (!strikes_file(fd, FAULT_FULL_DISK, "write", ENOSPC))
        return __real_write(fd, bytes, shortened(size, "write"));
    (void)__real_write(fd, bytes, size / 2);
    errno = ENOSPC;
    return -1;
}

/* Thousands of real syncs would take minutes, and show nothing. */
WRAP_BY_HAND(fsync, int, (int fd))
{
    (void)fd;
    return strikes(FAULT_SYNC, "fsync", EIO) ? -1 : 0;
}

WRAP_BY_HAND(sync_file_range, int, (int fd, off_t offset, off_t size, unsigned flags))
{
    (void)offset, (void)size, (void)flags;
    return __wrap_fsync(fd);
}

/* As on NFS, where a close reports a write that has failed. The descriptor is gone all the same. */
WRAP_BY_HAND(close, int, (int fd))
{
    bool fails = is_planned(FAULT_CLOSE) && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY &&
                 strikes_file(fd, FAULT_CLOSE, "close", EIO);
    return __real_close(fd) == 0 && !fails ? 0 : -1;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,bugprone-macro-parentheses) */

#include "store/targets/staging.h"

#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/xattr.h>
#include <unistd.h>

#define WRITE_BACK_BYTES (8 * QN_MIB)
#define ACCESS_LIST "system.posix_acl_access"
#define DEFAULT_ACCESS_LIST "system.posix_acl_default"

/* Only a hint: a failure shows at the sync. */
static void start_write_back(qn_staged_file *file, uint64_t end)
{
    (void)sync_file_range(file->fd, (off_t)file->sent_bytes, (off_t)(end - file->sent_bytes),
                          SYNC_FILE_RANGE_WRITE);
    file->sent_bytes = end;
}

static quern_status write_staged(qn_writer *writer, quern_bytes bytes, quern_error *err)
{
    qn_staged_file *file = (qn_staged_file *)writer;
    if (file->preallocates)
        qn_preallocate(file->fd, bytes.size);
    while (bytes.size) {
        size_t taken = qn_min(bytes.size, file->sent_bytes + WRITE_BACK_BYTES - file->size);
        QN_TRY(qn_write_all(file->fd, qn_bytes(bytes.data, taken), err));
        bytes = qn_skip(bytes, taken);
        file->size += taken;
        if (file->size - file->sent_bytes == WRITE_BACK_BYTES)
            start_write_back(file, file->size);
    }
    return QUERN_OK;
}

quern_status qn_staged_file_open(qn_staged_file *file, int folder, const char *path, int flags,
                                 quern_error *err)
{
    int fd = openat(folder, path, O_WRONLY | O_CLOEXEC | flags, 0666);
    *file = (qn_staged_file){.writer = {write_staged}, .fd = fd, .is_open = fd >= 0};
    if (!file->is_open)
        return qn_error_cause(err);
    file->preallocates = qn_gains_by_preallocation(fd);
    return QUERN_OK;
}

quern_status qn_staged_file_close(qn_staged_file *file, quern_error *err)
{
    start_write_back(file, file->size);
    file->is_open = false;
    return close(file->fd) == 0 ? QUERN_OK : qn_error_errno(err, "close");
}

void qn_staged_file_release(qn_staged_file *file)
{
    if (file->is_open)
        close(file->fd);
    file->is_open = false;
}

quern_status qn_sync(int fd, quern_error *err)
{
    /* EINVAL is a file system with nothing to sync. */
    return fsync(fd) == 0 || errno == EINVAL ? QUERN_OK : qn_error_errno(err, "fsync");
}

quern_status qn_sync_at(int folder, const char *path, quern_error *err)
{
    int fd = openat(folder, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return qn_error_cause(err);
    quern_status st = qn_sync(fd, err);
    close(fd);
    return st;
}

void qn_sync_folder_after_commit(const char *path)
{
    quern_error ignored;
    (void)qn_sync_at(AT_FDCWD, path, &ignored);
}

static quern_status copy_access_list(int fd, const char *old_path, const char *name,
                                     quern_error *err)
{
    char *list = malloc(XATTR_SIZE_MAX);
    if (!list)
        return qn_error_oom(err);
    ssize_t size = getxattr(old_path, name, list, XATTR_SIZE_MAX);
    quern_status st = QUERN_OK;
    if (size <= 0)
        (void)fremovexattr(fd, name);
    else if (fsetxattr(fd, name, list, (size_t)size, 0) != 0)
        st = qn_error_errno(err, "keeping the access list");
    free(list);
    return st;
}

quern_status qn_copy_access(int fd, const char *old_path, const struct stat *old, quern_error *err)
{
    mode_t mode = old->st_mode & ALLPERMS;
    if (fchown(fd, old->st_uid, (gid_t)-1) != 0)
        mode &= ~(mode_t)S_ISUID;
    /* Another group gets no more than everybody had. */
    if (fchown(fd, (uid_t)-1, old->st_gid) != 0)
        mode &= ~(mode_t)(S_ISGID | S_IRWXG) | (mode & S_IRWXO) << 3;
    QN_TRY(copy_access_list(fd, old_path, ACCESS_LIST, err));
    if (S_ISDIR(old->st_mode))
        QN_TRY(copy_access_list(fd, old_path, DEFAULT_ACCESS_LIST, err));
    /* These two are from file systems that have no modes, such as FAT. */
    if (fchmod(fd, mode) != 0 && errno != EPERM && errno != ENOTSUP)
        return qn_error_errno(err, "keeping the mode");
    return QUERN_OK;
}

bool qn_hands_down_access_list(int folder)
{
    return fgetxattr(folder, DEFAULT_ACCESS_LIST, NULL, 0) > 0;
}

/* An entry is a header, a name and the content. A folder's entries follow it, up to a header of
 * zeros. No name has a slash, so unpacking cannot leave its folder. */
#include "store/bundle.h"

#include "base/file.h"
#include "store/path.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { NAME_SIZE_AT = 4, SIZE_AT = 8, HEADER_BYTES = 16, MAX_DEPTH = 128 };
#define BLOCK_BYTES (32 * QN_KIB)
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* ---- Packing ---- */

typedef struct packing {
    int fd;
    bool (*wants)(void *context, const char *name); /* NULL below the top */
    void *context;
} packing;

static quern_status write_header(int fd, mode_t mode, const char *name, uint64_t size,
                                 quern_error *err)
{
    char header[HEADER_BYTES];
    qn_store32(header, mode);
    qn_store32(header + NAME_SIZE_AT, (uint32_t)strlen(name));
    qn_store64(header + SIZE_AT, size);
    QN_TRY(qn_write_all(fd, qn_bytes(header, sizeof header), err));
    return qn_write_all(fd, quern_text(name), err);
}

static quern_status write_content(int fd, int file, uint64_t size, quern_error *err)
{
    size_t got;
    for (uint64_t offset = 0; offset < size; offset += got) {
        char block[BLOCK_BYTES];
        QN_TRY(qn_read_at(file, block, qn_min(size - offset, sizeof block), offset, &got, err));
        if (!got)
            return qn_error(err, QUERN_FAILED, "it has shrunk");
        QN_TRY(qn_write_all(fd, qn_bytes(block, got), err));
    }
    return QUERN_OK;
}

static quern_status pack_file(int fd, int folder, const char *name, const struct stat *status,
                              quern_error *err)
{
    QN_TRY(write_header(fd, status->st_mode, name, (uint64_t)status->st_size, err));
    int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0)
        return qn_error_cause(err);
    quern_status st = write_content(fd, file, (uint64_t)status->st_size, err);
    close(file);
    return st;
}

static quern_status pack_link(int fd, int folder, const char *name, quern_error *err)
{
    char target[PATH_MAX];
    ssize_t size = readlinkat(folder, name, target, sizeof target - 1);
    if (size < 0)
        return qn_error_cause(err);
    QN_TRY(write_header(fd, S_IFLNK, name, (uint64_t)size, err));
    return qn_write_all(fd, qn_bytes(target, (size_t)size), err);
}

static quern_status pack_entries(packing how, int parent, const char *name, quern_error *err);

static quern_status pack_entry(void *context, int folder, const char *name, quern_error *err)
{
    const packing *how = context;
    if (how->wants && !how->wants(how->context, name))
        return QUERN_OK;
    struct stat status;
    quern_status st = QUERN_OK;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) {
        st = qn_error_cause(err);
    } else if (S_ISREG(status.st_mode)) {
        st = pack_file(how->fd, folder, name, &status, err);
    } else if (S_ISLNK(status.st_mode)) {
        st = pack_link(how->fd, folder, name, err);
    } else if (S_ISDIR(status.st_mode)) {
        QN_TRY(write_header(how->fd, status.st_mode, name, 0, err));
        st = pack_entries((packing){.fd = how->fd}, folder, name, err);
    }
    return qn_error_wrap(err, st, "%s", name);
}

static quern_status pack_entries(packing how, int parent, const char *name, quern_error *err)
{
    QN_TRY(qn_visit_names(parent, name, 0, pack_entry, &how, err));
    return write_header(how.fd, 0, "", 0, err);
}

quern_status qn_bundle_pack(int fd, const char *folder,
                            bool (*wants)(void *context, const char *name), void *context,
                            quern_error *err)
{
    return pack_entries((packing){fd, wants, context}, AT_FDCWD, folder, err);
}

/* ---- Unpacking ---- */

typedef struct entry {
    mode_t mode; /* 0 at the end of a folder */
    uint64_t size;
    char name[NAME_MAX + 1];
} entry;

static quern_status malformed(quern_error *err)
{
    return qn_error(err, QUERN_DAMAGED, "the job's files have arrived damaged");
}

static quern_status take(qn_reader *bundle, char *into, size_t size, quern_error *err)
{
    size_t got;
    for (size_t done = 0; done < size; done += got) {
        QN_TRY(bundle->ops->read(bundle, into + done, size - done, &got, err));
        if (!got)
            return malformed(err);
    }
    return QUERN_OK;
}

static quern_status take_entry(qn_reader *bundle, entry *next, quern_error *err)
{
    char header[HEADER_BYTES] = {0};
    QN_TRY(take(bundle, header, sizeof header, err));
    *next = (entry){qn_load32(header), .size = qn_load64(header + SIZE_AT)};
    size_t name_size = qn_load32(header + NAME_SIZE_AT);
    if (name_size > NAME_MAX)
        return malformed(err);
    QN_TRY(take(bundle, next->name, name_size, err));
    return strchr(next->name, '/') ? malformed(err) : QUERN_OK;
}

static quern_status take_content(qn_reader *bundle, int fd, uint64_t size, quern_error *err)
{
    while (size) {
        char block[BLOCK_BYTES];
        size_t count = qn_min(size, sizeof block);
        QN_TRY(take(bundle, block, count, err));
        QN_TRY(qn_write_all(fd, qn_bytes(block, count), err));
        size -= count;
    }
    return QUERN_OK;
}

static quern_status unpack_file(qn_reader *bundle, int folder, const entry *file, quern_error *err)
{
    int fd = openat(folder, file->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, file->mode & 0777);
    if (fd < 0)
        return qn_error_cause(err);
    quern_status st = take_content(bundle, fd, file->size, err);
    return close(fd) != 0 && st == QUERN_OK ? qn_error_cause(err) : st;
}

static quern_status unpack_link(qn_reader *bundle, int folder, const entry *link, quern_error *err)
{
    char target[PATH_MAX] = "";
    if (link->size >= sizeof target)
        return malformed(err);
    QN_TRY(take(bundle, target, link->size, err));
    return symlinkat(target, folder, link->name) == 0 ? QUERN_OK : qn_error_cause(err);
}

static quern_status unpack_entries(qn_reader *bundle, int parent, const char *name, unsigned depth,
                                   quern_error *err);

static quern_status unpack_entry(qn_reader *bundle, int folder, const entry *next, unsigned depth,
                                 quern_error *err)
{
    if (S_ISREG(next->mode))
        return unpack_file(bundle, folder, next, err);
    if (S_ISLNK(next->mode))
        return unpack_link(bundle, folder, next, err);
    if (!S_ISDIR(next->mode))
        return malformed(err);
    if (depth == MAX_DEPTH)
        return qn_error(err, QUERN_FAILED, "its folders are more than %d deep", MAX_DEPTH);
    if (mkdirat(folder, next->name, 0700) != 0)
        return qn_error_cause(err);
    return unpack_entries(bundle, folder, next->name, depth + 1, err);
}

static quern_status unpack_entries(qn_reader *bundle, int parent, const char *name, unsigned depth,
                                   quern_error *err)
{
    int folder = openat(parent, name, FOLDER_FLAGS);
    if (folder < 0)
        return qn_error_cause(err);
    entry next;
    quern_status st;
    while ((st = take_entry(bundle, &next, err)) == QUERN_OK && next.mode &&
           (st = unpack_entry(bundle, folder, &next, depth, err)) == QUERN_OK)
        continue;
    close(folder);
    return st;
}

quern_status qn_bundle_unpack(qn_reader *bundle, const char *folder, quern_error *err)
{
    quern_status st = unpack_entries(bundle, AT_FDCWD, folder, 0, err);
    return qn_error_wrap(err, st, "unpacking into %s", folder);
}

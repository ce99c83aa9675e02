/* For an input, libarchive only parses. Its bytes come from our readers, so that S3, pipes and
 * decompression work as they do for any input. Only qn_archive_extract lets it write files. */
#include "store/inputs/archive.h"

#ifdef QN_HAVE_ARCHIVE

#include "base/library.h"
#include "base/take.h"
#include "store/path.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <malloc.h>
#include <stdlib.h>

#define BLOCK_BYTES (64 * QN_KIB)
enum { TAR_BLOCK_BYTES = 512, EMPTY_ZIP_BYTES = 22 };
/* What libarchive keeps for each member of a zip, by measurement. */
enum { INDEX_ENTRY_BYTES = 176 };
enum { LEAST_TRIMMED_ENTRIES = 10000 };

/* clang-format off */
#define ARCHIVE_FUNCTIONS(F)                                                                       \
    F(archive_read_new) F(archive_read_free) F(archive_error_string) F(archive_read_set_options)   \
    F(archive_read_support_format_tar) F(archive_read_support_format_zip_seekable)                 \
    F(archive_read_support_format_zip_streamable) F(archive_read_set_seek_callback)                \
    F(archive_read_open) F(archive_read_next_header) F(archive_read_data)                          \
    F(archive_entry_pathname) F(archive_entry_hardlink) F(archive_entry_filetype)                  \
    F(archive_entry_size) F(archive_entry_is_encrypted) F(archive_read_open_filename)              \
    F(archive_read_support_format_zip) F(archive_read_support_filter_gzip)                         \
    F(archive_read_support_filter_bzip2) F(archive_read_extract)                                   \
    F(archive_entry_copy_pathname) F(archive_entry_copy_hardlink)
/* clang-format on */

typedef struct library {
    ARCHIVE_FUNCTIONS(QN_LIBRARY_POINTER)
} library;

struct qn_archive {
    library lib;
    struct archive *handle;
    locale_t utf8; /* libarchive drops a name that the locale cannot spell */
    qn_container container;
    qn_reader *reader; /* for a zip it is ours, and NULL after a seek */
    const qn_input *file;
    qn_access *access;
    uint64_t offset, size;           /* of a zip, as libarchive is to see it */
    size_t index_count, index_limit; /* in entries; the limit is 0 once the index is read */
    size_t zero_bytes;               /* at the end of what has been read, up to a tar's block */
    quern_status status;             /* of our reader, which libarchive cannot pass on */
    quern_error failure;
    char stored[BLOCK_BYTES], unpacked[BLOCK_BYTES];
};

static void count_final_zeros(qn_archive *self, size_t size)
{
    size_t zeros = 0;
    while (zeros < qn_min(size, TAR_BLOCK_BYTES) && !self->stored[size - 1 - zeros])
        zeros++;
    self->zero_bytes = zeros == size ? self->zero_bytes + zeros : zeros;
}

/* libarchive reads a zip's whole index before the first member, and takes no allocator. */
static quern_status count_index_entries(qn_archive *self, size_t size, quern_error *err)
{
    const char *at = self->stored, *end = at + size;
    for (; (at = memmem(at, (size_t)(end - at), "PK\1\2", 4)); at++)
        if (++self->index_count > self->index_limit)
            return qn_error(err, QUERN_NO_MEMORY,
                            "the list of its members does not fit the budget; raise --memory");
    return QUERN_OK;
}

static quern_status read_block(qn_archive *self, size_t *got, quern_error *err)
{
    if (!self->reader)
        QN_TRY(qn_access_open(self->access, &self->reader, self->file,
                              (qn_stretch){self->offset, .expected_end = self->offset}, err));
    QN_TRY(self->reader->ops->read(self->reader, self->stored, BLOCK_BYTES, got, err));
    self->offset += *got;
    count_final_zeros(self, *got);
    return self->index_limit ? count_index_entries(self, *got, err) : QUERN_OK;
}

static la_ssize_t on_read(struct archive *handle, void *context, const void **block)
{
    (void)handle;
    qn_archive *self = context;
    size_t got = 0;
    *block = self->stored;
    if (self->status == QUERN_OK)
        self->status = read_block(self, &got, &self->failure);
    return self->status == QUERN_OK ? (la_ssize_t)got : ARCHIVE_FATAL;
}

static la_int64_t on_seek(struct archive *handle, void *context, la_int64_t distance, int whence)
{
    (void)handle;
    qn_archive *self = context;
    uint64_t size = self->size;
    uint64_t from = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? self->offset : size;
    if (from + (uint64_t)distance > size)
        return ARCHIVE_FATAL;
    qn_reader_close(self->reader);
    self->reader = NULL;
    self->offset = from + (uint64_t)distance;
    return (la_int64_t)self->offset;
}

static quern_status damaged(const qn_archive *self, const char *how, quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "the %s archive is damaged: %s",
                    qn_container_name(self->container), how);
}

static quern_status failure(const qn_archive *self, quern_error *err)
{
    if (self->status != QUERN_OK) {
        *err = self->failure;
        return self->status;
    }
    const char *cause = self->lib.archive_error_string(self->handle);
    if (!cause || strstr(cause, "Unrecognized archive format"))
        return damaged(self,
                       self->container == QN_ZIP
                           ? "it is truncated, or one part of several, and has no index"
                           : "it is truncated, or has no valid header",
                       err);
    qn_excerpt shown = qn_excerpt_of(qn_trimmed(quern_text(cause)));
    if (strstr(cause, "nsupported"))
        return qn_error(err, QUERN_FAILED, "%s; unpack the archive first", shown.text);
    return damaged(self, shown.text, err);
}

static quern_status new_archive(qn_archive **archive, qn_container container, quern_error *err)
{
    static const char *const names[] = {ARCHIVE_FUNCTIONS(QN_LIBRARY_NAME) NULL};
    qn_archive *self = *archive = calloc(1, sizeof *self);
    if (!self)
        return qn_error_oom(err);
    self->container = container;
    QN_TRY(qn_library_load("libarchive.so.13", names, &self->lib, err));
    self->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    self->handle = self->lib.archive_read_new();
    return self->handle ? QUERN_OK : qn_error_oom(err);
}

static quern_status start(qn_archive *self, quern_error *err)
{
    int result = self->lib.archive_read_open(self->handle, self, NULL, on_read, NULL);
    return result == ARCHIVE_OK ? QUERN_OK : failure(self, err);
}

static quern_status open_zip(qn_archive **archive, const qn_input *file, uint64_t size,
                             qn_access *access, size_t limit_bytes, quern_error *err)
{
    QN_TRY(new_archive(archive, QN_ZIP, err));
    qn_archive *self = *archive;
    self->file = file;
    self->size = size;
    self->access = access;
    self->index_limit = limit_bytes / INDEX_ENTRY_BYTES + 1;
    /* Without the index, a truncated zip can look whole. But libarchive finds no index in an empty
     * one. */
    if (size == EMPTY_ZIP_BYTES)
        self->lib.archive_read_support_format_zip_streamable(self->handle);
    else
        self->lib.archive_read_support_format_zip_seekable(self->handle);
    self->lib.archive_read_set_seek_callback(self->handle, on_seek);
    return start(self, err);
}

/* A zip ends in a record of 22 bytes, whose last two give the size of the comment that follows.
 * Leaves `*end` alone if there is no such record. */
static quern_status find_comment(const qn_input *file, qn_access *access, uint64_t *end,
                                 quern_error *err)
{
    size_t size = (size_t)qn_min(file->stamp.size, EMPTY_ZIP_BYTES + UINT16_MAX), filled = 0;
    uint64_t start = file->stamp.size - size;
    char *tail = malloc(size + 1);
    qn_reader *reader = NULL;
    quern_status st = tail ? qn_access_open(access, &reader, file,
                                            (qn_stretch){start, .expected_end = start}, err)
                           : qn_error_oom(err);
    for (size_t got = 1; st == QUERN_OK && got && filled < size; filled += got)
        st = reader->ops->read(reader, tail + filled, size - filled, &got, err);
    for (size_t at = EMPTY_ZIP_BYTES; st == QUERN_OK && at <= filled && *end == 0; at++) {
        size_t comment_size = (unsigned char)tail[at - 2] | (size_t)(unsigned char)tail[at - 1]
                                                                << 8;
        if (at + comment_size == filled && memcmp(tail + at - EMPTY_ZIP_BYTES, "PK\5\6", 4) == 0)
            *end = start + at;
    }
    qn_reader_close(reader);
    free(tail);
    return st;
}

/* libarchive looks for the index only in the last 16 KB, and a comment may take 64. So if it finds
 * none, it is shown the file without its comment. */
quern_status qn_zip_open(qn_archive **archive, const qn_input *file, qn_access *access,
                         size_t limit_bytes, quern_error *err)
{
    quern_status st = open_zip(archive, file, file->stamp.size, access, limit_bytes, err);
    if (st != QUERN_FAILED)
        return st;
    uint64_t end = 0;
    QN_TRY(find_comment(file, access, &end, err));
    if (end == 0 || end == file->stamp.size)
        return st;
    qn_archive_close(*archive);
    return open_zip(archive, file, end, access, limit_bytes, err);
}

quern_status qn_tar_open(qn_archive **archive, qn_reader *content, quern_error *err)
{
    QN_TRY(new_archive(archive, QN_TAR, err));
    qn_archive *self = *archive;
    self->reader = content;
    self->lib.archive_read_support_format_tar(self->handle);
    /* Reading on to the very end finds joined archives, and the compression's checksum. */
    self->lib.archive_read_set_options(self->handle, "tar:read_concatenated_archives");
    return start(self, err);
}

static quern_status check_end(qn_archive *self, quern_error *err)
{
    if (self->status != QUERN_OK)
        return failure(self, err);
    if (self->container == QN_TAR && self->zero_bytes < TAR_BLOCK_BYTES)
        return damaged(self, "it is truncated", err);
    return self->reader ? qn_reader_verify(self->reader, err) : QUERN_OK;
}

static qn_member_kind kind_of(const library *lib, struct archive_entry *entry)
{
    if (lib->archive_entry_hardlink(entry) && lib->archive_entry_size(entry) == 0)
        return QN_MEMBER_HARD_LINK;
    switch (lib->archive_entry_filetype(entry)) {
    case AE_IFDIR:
        return QN_MEMBER_FOLDER;
    case AE_IFLNK:
        return QN_MEMBER_SPECIAL;
    case AE_IFREG:
        return QN_MEMBER_FILE;
    default: /* zip marks what it read from a pipe as a FIFO */
        return lib->archive_entry_size(entry) ? QN_MEMBER_FILE : QN_MEMBER_SPECIAL;
    }
}

static quern_status next_member(qn_archive *self, qn_member *member, quern_error *err)
{
    const library *lib = &self->lib;
    struct archive_entry *entry;
    int result = lib->archive_read_next_header(self->handle, &entry);
    self->index_limit = 0;
    if (result == ARCHIVE_EOF)
        return check_end(self, err);
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
        return failure(self, err);
    *member = (qn_member){
        lib->archive_entry_pathname(entry), kind_of(lib, entry), lib->archive_entry_hardlink(entry),
        (uint64_t)lib->archive_entry_size(entry), lib->archive_entry_is_encrypted(entry) != 0};
    return member->name ? QUERN_OK : damaged(self, "a member's name cannot be read", err);
}

quern_status qn_archive_next(qn_archive *archive, qn_member *member, quern_error *err)
{
    *member = (qn_member){0};
    locale_t before = uselocale(archive->utf8);
    quern_status st = next_member(archive, member, err);
    uselocale(before);
    return st;
}

quern_status qn_archive_read(qn_archive *archive, quern_bytes *bytes, quern_error *err)
{
    la_ssize_t got =
        archive->lib.archive_read_data(archive->handle, archive->unpacked, BLOCK_BYTES);
    if (got < 0)
        return failure(archive, err);
    *bytes = qn_bytes(archive->unpacked, (size_t)got);
    return QUERN_OK;
}

void qn_archive_close(qn_archive *archive)
{
    if (!archive)
        return;
    if (archive->handle)
        archive->lib.archive_read_free(archive->handle);
    if (archive->container == QN_ZIP)
        qn_reader_close(archive->reader);
    if (archive->index_count > LEAST_TRIMMED_ENTRIES)
        malloc_trim(0); /* the index was many small blocks, which would stay resident */
    if (archive->utf8)
        freelocale(archive->utf8);
    free(archive);
}

/* ---- Extracting to a folder ---- */

static quern_status cannot_extract(const qn_archive *self, quern_error *err)
{
    const char *cause = self->lib.archive_error_string(self->handle);
    return qn_error(err, QUERN_FAILED, "%s", cause ? cause : "it cannot be unpacked");
}

static quern_status place(char path[PATH_MAX], const char *folder, const char *name,
                          quern_error *err)
{
    if (!name || *name == '/')
        return qn_error(err, QUERN_FAILED, "an entry has no relative name: %s",
                        qn_excerpt_of(quern_text(name ? name : "")).text);
    return qn_path_join(path, folder, name, err);
}

static quern_status extract_entry(const qn_archive *self, struct archive_entry *entry,
                                  const char *folder, quern_error *err)
{
    enum {
        SAFELY =
            ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_TIME
    };
    const library *lib = &self->lib;
    char path[PATH_MAX];
    if (lib->archive_entry_hardlink(entry)) {
        QN_TRY(place(path, folder, lib->archive_entry_hardlink(entry), err));
        lib->archive_entry_copy_hardlink(entry, path);
    }
    QN_TRY(place(path, folder, lib->archive_entry_pathname(entry), err));
    lib->archive_entry_copy_pathname(entry, path);
    quern_status st = lib->archive_read_extract(self->handle, entry, SAFELY) == ARCHIVE_OK
                          ? QUERN_OK
                          : cannot_extract(self, err);
    return qn_error_wrap(err, st, "%s", qn_excerpt_of(quern_text(path + strlen(folder) + 1)).text);
}

static quern_status extract(const qn_archive *self, const char *path, const char *folder,
                            quern_error *err)
{
    const library *lib = &self->lib;
    lib->archive_read_support_format_tar(self->handle);
    lib->archive_read_support_format_zip(self->handle);
    lib->archive_read_support_filter_gzip(self->handle);
    lib->archive_read_support_filter_bzip2(self->handle);
    if (lib->archive_read_open_filename(self->handle, path, BLOCK_BYTES) != ARCHIVE_OK)
        return cannot_extract(self, err);
    for (;;) {
        struct archive_entry *entry;
        int result = lib->archive_read_next_header(self->handle, &entry);
        if (result == ARCHIVE_EOF)
            return QUERN_OK;
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return cannot_extract(self, err);
        QN_TRY(extract_entry(self, entry, folder, err));
    }
}

quern_status qn_archive_extract(const char *path, const char *folder, quern_error *err)
{
    qn_archive *self;
    quern_status st = new_archive(&self, QN_NO_CONTAINER, err);
    if (st == QUERN_OK) {
        locale_t before = uselocale(self->utf8);
        st = extract(self, path, folder, err);
        uselocale(before);
    }
    qn_archive_close(self);
    return st;
}

#else
#pragma GCC diagnostic ignored "-Wunused-parameter"

static quern_status refuse(quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "this quern was built without libarchive");
}

quern_status qn_zip_open(qn_archive **archive, const qn_input *file, qn_access *access,
                         size_t limit_bytes, quern_error *err)
{
    return refuse(err);
}

quern_status qn_tar_open(qn_archive **archive, qn_reader *content, quern_error *err)
{
    return refuse(err);
}

quern_status qn_archive_next(qn_archive *archive, qn_member *member, quern_error *err)
{
    return refuse(err);
}

quern_status qn_archive_read(qn_archive *archive, quern_bytes *bytes, quern_error *err)
{
    return refuse(err);
}

quern_status qn_archive_extract(const char *path, const char *folder, quern_error *err)
{
    return refuse(err);
}

void qn_archive_close(qn_archive *archive)
{
}

#endif

#include "store/input.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/thread.h"
#include "store/depots/job_files.h"
#include "store/inputs/stamp.h"
#include "store/path.h"
#include "store/pipe_writer.h"
#include "store/remote.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { APPEND_GRACE_MS = 100, SERVER_GRACE_MS = 5000, END_BYTES = 2048 };
#define SECOND_NS ((uint64_t)1000000000)

typedef struct input_reader {
    qn_reader reader;
    int fd;
    bool owns_fd, ended;
    const atomic_bool *stop;
    qn_file_stamp listed;
    uint64_t offset;
    uint64_t start, end; /* of a member, in its scratch file */
    qn_reach *reach;
    char path[];
} input_reader;

/* Call it before `offset` moves on. */
static void widen_reach(const input_reader *input, size_t wanted, size_t got)
{
    qn_reach *reach = input->reach;
    if (!reach)
        return;
    uint64_t begin = input->offset - input->start;
    reach->begin = reach->end ? qn_min(reach->begin, begin) : begin;
    reach->end = qn_max(reach->end, begin + got + (got < wanted));
}

quern_status qn_file_stamp_of(const char *path, qn_file_stamp *stamp, quern_error *err)
{
    struct statx status;
    if (!qn_stat_at(AT_FDCWD, path, 0, &status))
        return qn_error_errno(err, "%s", path);
    *stamp = qn_stamp_from(&status);
    return QUERN_OK;
}

quern_status qn_hash_ends(int fd, uint64_t size, uint64_t *hash, quern_error *err)
{
    char ends[2 * END_BYTES];
    size_t head_bytes, tail_bytes = 0;
    bool has_middle = size > sizeof ends;
    QN_TRY(qn_read_at(fd, ends, has_middle ? END_BYTES : size, 0, &head_bytes, err));
    if (has_middle)
        QN_TRY(qn_read_at(fd, ends + head_bytes, END_BYTES, size - END_BYTES, &tail_bytes, err));
    *hash = qn_hash(qn_bytes(ends, head_bytes + tail_bytes), 0);
    return QUERN_OK;
}

static void close_input(qn_reader *reader)
{
    input_reader *input = (input_reader *)reader;
    if (input->owns_fd)
        close(input->fd);
    free(input);
}

/* ---- Files ---- */

static quern_status changed(const char *how, quern_error *err)
{
    return qn_error(err, QUERN_FAILED, "the file %s while the job ran", how);
}

static quern_status unreachable(quern_error *err)
{
    return errno == ENOENT ? changed("was moved or deleted", err) : qn_error_cause(err);
}

static quern_status check_only_grown(const input_reader *file, quern_error *err)
{
    if (!file->listed.ends_hash)
        return QUERN_OK;
    uint64_t hash;
    QN_TRY(qn_hash_ends(file->fd, file->listed.size, &hash, err));
    return hash == file->listed.ends_hash ? QUERN_OK : changed("was rewritten", err);
}

/* MooseFS keeps times in whole seconds, and other machines learn a file's final time only a second
 * or two after its writer has closed it. So two looks at an unchanged file may disagree. */
static bool are_coarse(uint64_t a_ns, uint64_t b_ns)
{
    return a_ns % SECOND_NS == 0 && b_ns % SECOND_NS == 0;
}

/* Compares the listing with the file at `path`, or with the open one if that is "". */
static quern_status check_unchanged(const input_reader *file, const char *path, quern_error *err)
{
    const qn_file_stamp *listed = &file->listed;
    for (unsigned waited_ms = 0;; waited_ms += APPEND_GRACE_MS) {
        struct statx status;
        if (!qn_stat_at(*path ? AT_FDCWD : file->fd, path, AT_EMPTY_PATH, &status))
            return unreachable(err);
        qn_file_stamp now = qn_stamp_from(&status);
        bool is_reborn = now.born_ns && listed->born_ns && now.born_ns != listed->born_ns;
        if (now.inode != listed->inode || is_reborn || !S_ISREG(status.stx_mode))
            return changed("was replaced", err);
        if (now.size < listed->size)
            return changed("shrank", err);
        if (now.size > listed->size)
            return check_only_grown(file, err);
        uint64_t now_ns = now.modified_ns, listed_ns = listed->modified_ns;
        if (now_ns == listed_ns)
            return QUERN_OK;
        bool is_coarse = are_coarse(now_ns, listed_ns), lags = is_coarse && now_ns < listed_ns;
        if (is_coarse && !lags && now_ns - listed_ns <= 2 * SECOND_NS && listed->ends_hash)
            return check_only_grown(file, err);
        if (waited_ms >= (lags ? SERVER_GRACE_MS : APPEND_GRACE_MS))
            return changed("was rewritten", err);
        poll(NULL, 0, APPEND_GRACE_MS); /* an append sets the time before the size */
    }
}

static quern_status read_file(qn_reader *reader, char *into, size_t size, size_t *got,
                              quern_error *err)
{
    input_reader *file = (input_reader *)reader;
    *got = 0;
    if (file->ended)
        return QUERN_OK;
    QN_TRY(qn_read_at(file->fd, into, size, file->offset, got, err));
    widen_reach(file, size, *got);
    file->offset += *got;
    if (*got < size && file->offset < file->listed.size)
        return changed("shrank", err);
    file->ended = *got < size;
    return QUERN_OK;
}

static quern_status verify_file(qn_reader *reader, quern_error *err)
{
    const input_reader *file = (input_reader *)reader;
    return check_unchanged(file, file->path, err);
}

static quern_status open_file(input_reader *file, quern_error *err)
{
    file->fd = open(file->path, QN_INPUT_OPEN_FLAGS);
    file->owns_fd = file->fd >= 0;
    return file->owns_fd ? check_unchanged(file, "", err) : unreachable(err);
}

/* ---- Members of archives ---- */

static quern_status read_member(qn_reader *reader, char *into, size_t size, size_t *got,
                                quern_error *err)
{
    input_reader *member = (input_reader *)reader;
    size_t wanted = size;
    size = qn_min(size, member->end - qn_min(member->offset, member->end));
    *got = 0;
    if (size)
        QN_TRY(qn_read_at(member->fd, into, size, member->offset, got, err));
    widen_reach(member, wanted, *got);
    member->offset += *got;
    return *got == size ? QUERN_OK : qn_error(err, QUERN_FAILED, "its unpacked copy is too short");
}

static quern_status open_member(input_reader *member, const qn_input *input, quern_error *err)
{
    static const qn_reader_ops ops = {.read = read_member, .close = close_input};
    member->reader.ops = &ops;
    member->offset += input->unpacked_offset;
    member->start = input->unpacked_offset;
    member->end = input->unpacked_offset + input->stamp.size;
    member->fd = open(input->unpacked_file, O_RDONLY | O_CLOEXEC);
    member->owns_fd = member->fd >= 0;
    return member->owns_fd ? QUERN_OK : qn_error_errno(err, "%s", input->unpacked_file);
}

/* ---- Streams ---- */

static quern_status read_stream(qn_reader *reader, char *into, size_t size, size_t *got,
                                quern_error *err)
{
    input_reader *stream = (input_reader *)reader;
    *got = 0;
    while (!stream->ended && !*got) {
        /* The wait comes first: a FIFO that has had no writer yet would read as ended. */
        QN_TRY(qn_wait_for_fd(stream->fd, POLLIN, stream->stop, err));
        ssize_t count = read(stream->fd, into, size);
        if (count < 0 && errno != EAGAIN && errno != EINTR)
            return qn_error_errno(err, "read");
        *got = count > 0 ? (size_t)count : 0;
        stream->ended = count == 0;
    }
    return QUERN_OK;
}

static bool stream_is_idle(qn_reader *reader)
{
    const input_reader *stream = (input_reader *)reader;
    return !stream->ended && poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1, 0) == 0;
}

static quern_status open_stream(input_reader *stream, quern_error *err)
{
    char resolved[PATH_MAX];
    stream->fd = STDIN_FILENO;
    if (strcmp(stream->path, "-") != 0)
        QN_TRY(qn_path_resolve(stream->path, resolved, &stream->fd, err));
    if (stream->fd < 0) {
        stream->fd = open(stream->path, QN_INPUT_OPEN_FLAGS);
        if (stream->fd < 0)
            return qn_error_cause(err);
        stream->owns_fd = true;
    }
    qn_enlarge_pipe(stream->fd);
    return QUERN_OK;
}

/* ---- Any ---- */

const char *qn_input_name(const qn_input *input)
{
    return strcmp(input->path, "-") == 0 ? "standard input" : input->path;
}

bool qn_listing_has_files(const qn_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (!listing->inputs[i].rows)
            return true;
    return false;
}

bool qn_input_is_remote(const qn_input *input)
{
    return !input->unpacked_file && qn_file_remote_of(input->path);
}

quern_status qn_input_open(qn_reader **reader, const qn_input *input, uint64_t offset,
                           const atomic_bool *stop, quern_error *err)
{
    static const qn_reader_ops file_ops = {
        .read = read_file, .verify = verify_file, .close = close_input};
    static const qn_reader_ops stream_ops = {
        .read = read_stream, .idle = stream_is_idle, .close = close_input};
    if (input->is_stream && input->stream && input->stream->reader) {
        *reader = input->stream->reader;
        input->stream->reader = NULL;
        return QUERN_OK;
    }
    if (qn_input_is_remote(input))
        return qn_file_remote_of(input->path)
            ->open(reader, input, (qn_stretch){offset, .expected_end = 0}, NULL, stop, err);
    size_t path_bytes = strlen(input->path) + 1;
    input_reader *opened = malloc(sizeof *opened + path_bytes);
    *reader = NULL;
    if (!opened)
        return qn_error_oom(err);
    *opened = (input_reader){.reader = {input->is_stream ? &stream_ops : &file_ops},
                             .stop = stop,
                             .listed = input->stamp,
                             .offset = offset};
    memcpy(opened->path, input->path, path_bytes);
    quern_status st = input->is_stream       ? open_stream(opened, err)
                      : input->unpacked_file ? open_member(opened, input, err)
                                             : open_file(opened, err);
    if (st == QUERN_OK)
        *reader = &opened->reader;
    else
        close_input(&opened->reader);
    return st;
}

quern_status qn_access_open(qn_access *access, qn_reader **reader, const qn_input *input,
                            qn_stretch stretch, quern_error *err)
{
    if (qn_input_is_remote(input))
        return qn_file_remote_of(input->path)->open(reader, input, stretch, access, NULL, err);
    if (input->unpacked_file && access->depot) {
        uint64_t begin = qn_min(stretch.begin, input->stamp.size);
        return qn_job_files_open_member(reader, access->depot, input->unpacked_file,
                                        input->unpacked_offset + begin, input->stamp.size - begin,
                                        err);
    }
    QN_TRY(qn_input_open(reader, input, stretch.begin, access->stop, err));
    if (!input->is_stream)
        ((input_reader *)*reader)->reach = access->reach;
    return QUERN_OK;
}

quern_status qn_input_read_at(qn_input_file file, uint64_t offset, char *into, size_t size,
                              quern_error *err)
{
    qn_reader *reader = NULL;
    QN_TRY(qn_access_open(file.access, &reader, file.input,
                          (qn_stretch){offset, offset + size, .is_exact = true}, err));
    quern_status st = QUERN_OK;
    for (size_t got = 0; size && st == QUERN_OK; into += got, size -= got)
        if ((st = reader->ops->read(reader, into, size, &got, err)) == QUERN_OK && !got)
            st = changed("shrank", err);
    if (st == QUERN_OK)
        st = qn_reader_verify(reader, err);
    qn_reader_close(reader);
    return st;
}

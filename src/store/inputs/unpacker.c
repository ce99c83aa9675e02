/* Members could be streamed to the workers as they come, which would need no scratch file. But then
 * they would not be a folder: their order would be the archive's, a hard link would have no
 * content, no name would be known before the job starts, and a large member could not be split. */
#include "store/inputs/unpacker.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/thread.h"
#include "store/inputs/archive.h"
#include "store/inputs/lakes.h"
#include "store/path.h"
#include "store/remote.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* The limits, which docs/command-line.md states. Deflate cannot shrink anything 1100 times. */
enum { MAX_MEMBERS = 5000000, MAX_DEPTH = 8, MAX_EXPANSION = 2000 };
#define FREE_EXPANSION_BYTES ((uint64_t)QN_GIB)
#define COPY_BYTES (64 * QN_KIB)

typedef struct extraction {
    qn_unpacker *unpacker;
    const qn_unpacking *job;
    const char *name; /* of the archive */
    qn_archive *archive;
    int fd; /* of the scratch file */
    size_t member_count;
    char path[PATH_MAX]; /* of the member at hand, or of the archive: what a message names */
    char last_hidden[PATH_MAX];
} extraction;

/* ---- Limits ---- */

static quern_status check_expansion(const qn_unpacker *unpacker, uint64_t more_bytes,
                                    quern_error *err)
{
    uint64_t limit = FREE_EXPANSION_BYTES + MAX_EXPANSION * unpacker->packed_bytes;
    if (more_bytes <= limit - qn_min(limit, unpacker->unpacked_bytes))
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED,
                    "the archive expands to more than the limit of 1 GiB plus %d times its size; "
                    "if you trust it, unpack it first",
                    MAX_EXPANSION);
}

static quern_status count_bytes(extraction *x, uint64_t bytes, quern_error *err)
{
    QN_TRY(qn_check_stop(x->job->access->stop, err));
    QN_TRY(check_expansion(x->unpacker, bytes, err));
    x->unpacker->unpacked_bytes += bytes;
    return QUERN_OK;
}

/* ---- The scratch file ---- */

/* The work folder is not made until the inputs are known. So the scratch folder goes into it if it
 * exists, and else into the nearest folder above it that does. */
static quern_status choose_scratch(qn_unpacker *unpacker, quern_error *err)
{
    if (qn_file_remote_of(unpacker->work_folder)) /* the master sends it to the depot */
        return qn_workdir_open(&unpacker->scratch, NULL, err);
    if (!unpacker->work_folder)
        return unpacker->is_shared
                   ? qn_workdir_open_beside(&unpacker->scratch, unpacker->beside, err)
                   : qn_workdir_open(&unpacker->scratch, NULL, err);
    char path[PATH_MAX], parent[PATH_MAX];
    QN_TRY(qn_path_join(path, unpacker->work_folder, "members", err));
    for (qn_path_parent(parent, path); access(parent, F_OK) != 0 && strcmp(parent, path) != 0;
         qn_path_parent(parent, path))
        stpcpy(path, parent);
    return qn_workdir_open_beside(&unpacker->scratch, path, err);
}

static quern_status open_scratch(extraction *x, quern_error *err)
{
    qn_unpacker *unpacker = x->unpacker;
    const char *folder;
    if (!unpacker->scratch)
        QN_TRY(choose_scratch(unpacker, err));
    if (!*unpacker->path) {
        QN_TRY(qn_workdir_path(unpacker->scratch, &folder, err));
        QN_TRY(qn_path_join(unpacker->path, folder, "members", err));
    }
    x->fd = open(unpacker->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    return x->fd >= 0 ? QUERN_OK : qn_error_errno(err, "%s", unpacker->path);
}

static qn_input begin_copy(const extraction *x)
{
    return (qn_input){x->path,
                      .index = x->job->archive.index,
                      .container = (uint8_t)x->job->container,
                      .depth = (uint8_t)(x->job->archive.depth + 1),
                      .unpacked_file = x->unpacker->path,
                      .unpacked_offset = x->unpacker->file_bytes};
}

static quern_status add_to_copy(extraction *x, qn_input *copy, quern_bytes bytes, quern_error *err)
{
    QN_TRY(count_bytes(x, bytes.size, err));
    copy->stamp.size += bytes.size;
    x->unpacker->file_bytes += bytes.size;
    quern_status st = qn_write_all(x->fd, bytes, err);
    return qn_error_wrap(err, st, "unpacking into %s", x->unpacker->path);
}

/* ---- Members ---- */

/* Appends a member's name without the parts that say nothing, as in /a, ./a and a//b. */
static quern_status append_name(char path[PATH_MAX], const char *name, quern_error *err)
{
    size_t length = strlen(path);
    for (size_t size; *name; name += size + (name[size] == '/')) {
        size = strcspn(name, "/");
        if (size == 0 || (size == 1 && *name == '.'))
            continue;
        if (length + 1 + size >= PATH_MAX)
            return qn_error(err, QUERN_FAILED, "holds a path of more than %d bytes", PATH_MAX - 1);
        path[length++] = '/';
        *qn_put(path + length, qn_bytes(name, size)) = '\0';
        length += size;
    }
    return QUERN_OK;
}

/* A name may start with "..", which hides nothing. */
static quern_bytes hidden_part_of(const extraction *x)
{
    quern_bytes part = qn_hidden_part(x->path + strlen(x->name), QN_HIDE_MARKERS);
    while (quern_equal(part, quern_text("..")))
        part = qn_hidden_part(part.data + part.size, QN_HIDE_MARKERS);
    return part;
}

/* Moves to the next member, and says whether it is one to read. */
static quern_status next_member(extraction *x, qn_member *member, bool *is_wanted, quern_error *err)
{
    stpcpy(x->path, x->name);
    *is_wanted = false;
    QN_TRY(qn_archive_next(x->archive, member, err));
    if (!member->name)
        return QUERN_OK;
    if (++x->member_count > MAX_MEMBERS)
        return qn_error(err, QUERN_FAILED,
                        "the archive has more than the limit of %d members; unpack it first",
                        MAX_MEMBERS);
    QN_TRY(append_name(x->path, member->name, err));
    *is_wanted = (member->kind == QN_MEMBER_FILE || member->kind == QN_MEMBER_HARD_LINK) &&
                 !hidden_part_of(x).size;
    if (*is_wanted && member->is_encrypted)
        return qn_error(err, QUERN_FAILED,
                        "this is encrypted; unpack the archive with its password first");
    return QUERN_OK;
}

/* A hidden folder counts once. A symbolic link counts as hidden. */
static void count_hidden(extraction *x, const qn_member *member)
{
    quern_bytes part = hidden_part_of(x);
    quern_bytes hidden = {x->path, (size_t)(part.data + part.size - x->path)};
    qn_note_lake_mark(x->job->listing, part);
    if (member->kind == QN_MEMBER_FOLDER || quern_equal(hidden, quern_text(x->last_hidden)))
        return;
    x->job->listing->hidden_count++;
    *qn_put(x->last_hidden, hidden) = '\0';
}

static quern_status copy_member(extraction *x, qn_input *copy, quern_error *err)
{
    qn_hasher hasher;
    qn_hasher_init(&hasher);
    for (quern_bytes bytes;;) {
        QN_TRY(qn_archive_read(x->archive, &bytes, err));
        if (!bytes.size)
            break;
        qn_hasher_add(&hasher, bytes);
        QN_TRY(add_to_copy(x, copy, bytes, err));
    }
    copy->stamp.ends_hash = qn_hasher_result(&hasher);
    return QUERN_OK;
}

/* Until it is resolved, a hard link has the path of its target as its `version`. */
static quern_status add_member(extraction *x, const qn_member *member, quern_error *err)
{
    char target[PATH_MAX];
    qn_input input = begin_copy(x);
    if (member->kind == QN_MEMBER_HARD_LINK) {
        stpcpy(target, x->name);
        QN_TRY(append_name(target, member->target, err));
        if (strcmp(target, x->path) == 0) /* tar was given the file twice */
            return QUERN_OK;
        input.version = target;
    } else {
        if (!x->job->archive.is_stream) /* whose size is not known yet */
            QN_TRY(check_expansion(x->unpacker, member->size, err));
        QN_TRY(copy_member(x, &input, err));
    }
    return qn_listing_add(x->job->listing, input, x->job->limit_bytes, err);
}

static quern_status add_members(extraction *x, quern_error *err)
{
    for (qn_member member;;) {
        bool is_wanted;
        QN_TRY(next_member(x, &member, &is_wanted, err));
        if (!member.name)
            return QUERN_OK;
        QN_TRY(count_bytes(x, is_wanted || x->job->container == QN_ZIP ? 0 : member.size, err));
        if (is_wanted)
            QN_TRY(add_member(x, &member, err));
        else
            count_hidden(x, &member);
    }
}

/* ---- From members to a folder ---- */

/* Members of one name stay in the archive's order. */
static int compare_members(const void *first, const void *second)
{
    const qn_input *a = first, *b = second;
    int order = qn_compare_inputs(a, b);
    if (order == 0 && a->unpacked_offset != b->unpacked_offset)
        return a->unpacked_offset < b->unpacked_offset ? -1 : 1;
    return order ? order : (a->stamp.size > b->stamp.size) - (a->stamp.size < b->stamp.size);
}

/* In a tar, a later member replaces one of the same name. A zip has no such rule. */
static quern_status drop_replaced(extraction *x, size_t first, quern_error *err)
{
    qn_listing *listing = x->job->listing;
    size_t kept = first;
    for (size_t i = first; i < listing->count; i++) {
        const qn_input *member = &listing->inputs[i], *next = member + 1;
        if (i + 1 == listing->count || qn_compare_inputs(member, next) != 0) {
            listing->inputs[kept++] = *member;
            continue;
        }
        if (x->job->container == QN_ZIP && member->stamp.ends_hash != next->stamp.ends_hash) {
            stpcpy(x->path, member->path);
            return qn_error(err, QUERN_FAILED,
                            "the archive has two different members of this name; unpack it first");
        }
        listing->total_bytes -= member->stamp.size;
        listing->hidden_count++;
    }
    listing->count = kept;
    return QUERN_OK;
}

static quern_status resolve_link(extraction *x, qn_input *link, size_t first, quern_error *err)
{
    qn_listing *listing = x->job->listing;
    const qn_input *target = bsearch(&(qn_input){.path = link->version}, listing->inputs + first,
                                     listing->count - first, sizeof *target, qn_compare_inputs);
    stpcpy(x->path, link->path);
    if (!target || target->version)
        return qn_error(
            err, QUERN_FAILED,
            "this is a hard link to %s, which is hidden or missing; unpack the archive first",
            qn_excerpt_of(quern_text(link->version)).text);
    link->version = NULL;
    link->stamp = target->stamp;
    link->unpacked_offset = target->unpacked_offset;
    listing->total_bytes += link->stamp.size;
    return count_bytes(x, link->stamp.size, err);
}

static quern_status add_as_folder(extraction *x, quern_error *err)
{
    qn_listing *listing = x->job->listing;
    size_t first = listing->count;
    QN_TRY(add_members(x, err));
    if (listing->count == first)
        return QUERN_OK;
    qsort(listing->inputs + first, listing->count - first, sizeof(qn_input), compare_members);
    QN_TRY(drop_replaced(x, first, err));
    for (size_t i = first; i < listing->count; i++)
        if (listing->inputs[i].version)
            QN_TRY(resolve_link(x, &listing->inputs[i], first, err));
    return QUERN_OK;
}

/* ---- Archives ---- */

static quern_status open_zip(extraction *x, const qn_input *file, quern_error *err)
{
    qn_archive_close(x->archive);
    x->archive = NULL;
    x->member_count = 0;
    return qn_zip_open(&x->archive, file, x->job->access, x->job->limit_bytes, err);
}

/* Reads only the headers, so that a zip past a limit is refused before anything is written. */
static quern_status check_headers(extraction *x, quern_error *err)
{
    uint64_t declared_bytes = 0;
    for (qn_member member;;) {
        bool is_wanted;
        QN_TRY(next_member(x, &member, &is_wanted, err));
        if (!member.name)
            return QUERN_OK;
        declared_bytes += is_wanted ? member.size : 0;
        QN_TRY(check_expansion(x->unpacker, declared_bytes, err));
        QN_TRY(count_bytes(x, 0, err));
    }
}

/* `hasher` may be NULL. */
static quern_status copy_content(extraction *x, qn_input *copy, qn_hasher *hasher, quern_error *err)
{
    qn_reader *content = x->job->content;
    QN_SCOPED(qn_region) buffer = {0};
    QN_TRY(qn_region_reserve(&buffer, COPY_BYTES, err));
    for (size_t got = 1; got;) {
        QN_TRY(content->ops->read(content, buffer.data, COPY_BYTES, &got, err));
        if (hasher)
            qn_hasher_add(hasher, qn_bytes(buffer.data, got));
        QN_TRY(add_to_copy(x, copy, qn_bytes(buffer.data, got), err));
    }
    return QUERN_OK;
}

static quern_status unpack_zip(extraction *x, quern_error *err)
{
    qn_input file = x->job->content ? begin_copy(x) : x->job->archive;
    if (x->job->content)
        QN_TRY(copy_content(x, &file, NULL, err));
    if (!qn_input_is_remote(&file)) { /* where each header would cost a request */
        QN_TRY(open_zip(x, &file, err));
        QN_TRY(check_headers(x, err));
    }
    QN_TRY(open_zip(x, &file, err));
    return add_as_folder(x, err);
}

static quern_status copy_whole(extraction *x, quern_error *err)
{
    qn_input copy = begin_copy(x);
    qn_hasher hasher;
    qn_hasher_init(&hasher);
    copy.path = x->job->archive.path;
    copy.named_bytes = x->job->archive.named_bytes;
    QN_TRY(copy_content(x, &copy, &hasher, err));
    copy.stamp.ends_hash = qn_hasher_result(&hasher);
    return qn_listing_add(x->job->listing, copy, x->job->limit_bytes, err);
}

static quern_status unpack(extraction *x, quern_error *err)
{
    const qn_input *archive = &x->job->archive;
    if (archive->depth == MAX_DEPTH)
        return qn_error(
            err, QUERN_FAILED,
            "archives are nested deeper than the limit of %d; unpack the outer one first",
            MAX_DEPTH);
    if (archive->depth == 0)
        x->unpacker->packed_bytes += archive->stamp.size;
    QN_TRY(open_scratch(x, err));
    if (x->job->container == QN_ZIP)
        return unpack_zip(x, err);
    if (x->job->container == QN_COPY)
        return copy_whole(x, err);
    QN_TRY(qn_tar_open(&x->archive, x->job->content, err));
    return add_as_folder(x, err);
}

quern_status qn_unpack_members(qn_unpacker *unpacker, const qn_unpacking *unpacking,
                               quern_error *err)
{
    extraction x = {unpacker, unpacking, qn_input_name(&unpacking->archive), .fd = -1};
    stpcpy(x.path, x.name);
    quern_status st = unpack(&x, err);
    qn_archive_close(x.archive);
    /* NFS reports a failed write only now. */
    if (x.fd >= 0 && close(x.fd) != 0 && st == QUERN_OK)
        st = qn_error_errno(err, "unpacking into %s", unpacker->path);
    return qn_error_wrap(err, st, "%s", qn_quotation_of(x.path).text);
}

void qn_unpacker_release(qn_unpacker *unpacker)
{
    if (unpacker->scratch)
        qn_workdir_close(unpacker->scratch, false);
    unpacker->scratch = NULL;
}

#include "cli/views/own_file.h"

#include "base/file.h"
#include "db/address.h"
#include "store/codec.h"
#include "store/input.h"
#include "store/output_name.h"
#include "task/job/runtime.h"

#include <sys/stat.h>

enum { COMPARED_BYTES = 256 };

bool qn_would_replace(const char *path, const char *other)
{
    struct stat status;
    if (other && qn_sqlite_file(other))
        other = qn_sqlite_file(other);
    return (stat(path, &status) != 0 || S_ISREG(status.st_mode)) && qn_is_same_place(path, other);
}

static bool would_replace_any(const char *path, const char *const *others)
{
    for (; others && *others; others++)
        if (qn_would_replace(path, *others))
            return true;
    return false;
}

static bool would_replace_named(const char *path, const char *const *settings)
{
    for (quern_bytes name; settings && *settings; settings++)
        if (qn_would_replace(path, qn_split_setting(*settings, &name)))
            return true;
    return false;
}

static bool starts_with(const qn_input *file, quern_bytes start)
{
    char head[COMPARED_BYTES];
    size_t size = qn_min(start.size, sizeof head), got = 0;
    qn_reader *reader = NULL;
    quern_error unused;
    if (qn_input_open(&reader, file, 0, NULL, &unused) == QUERN_OK &&
        qn_decode(&reader, &(qn_decoding){0}, NULL, &unused) == QUERN_OK)
        (void)reader->ops->read(reader, head, size, &got, &unused);
    qn_reader_close(reader);
    return got == size && memcmp(head, start.data, size) == 0;
}

static bool folder_holds(const char *folder, const qn_input *file)
{
    qn_search search = {(const char *const[]){folder, NULL}, (const char *const[]){NULL},
                        .limit_bytes = SIZE_MAX};
    QN_SCOPED(qn_listing) listing = {0};
    quern_error unused; /* the job's own walk will meet it again */
    (void)qn_list_inputs(&listing, &search, &unused);
    bool holds = false;
    for (size_t i = 0; i < listing.count; i++)
        holds |= listing.inputs[i].stamp.inode == file->stamp.inode &&
                 qn_is_same_place(listing.inputs[i].path, file->path);
    return holds;
}

/* The job passes over its own files in a folder, so this one would be lost unread. */
static bool is_data_in_an_input_folder(const char *path, const char *start,
                                       const quern_options *options)
{
    qn_input file = {.path = path};
    struct stat status;
    quern_error unused;
    if (!qn_would_replace(path, path) || qn_file_stamp_of(path, &file.stamp, &unused) != QUERN_OK ||
        file.stamp.size == 0 || starts_with(&file, quern_text(start)))
        return false;
    for (const char *const *input = options->inputs; input && *input; input++)
        if (stat(*input, &status) == 0 && S_ISDIR(status.st_mode) &&
            (qn_is_under(path, *input) || folder_holds(*input, &file)))
            return true;
    return false;
}

static bool is_an_input(const char *path, const char *start, const quern_options *options)
{
    return would_replace_any(path, options->inputs) || would_replace_any(path, options->like) ||
           would_replace_any(path, options->depends_on) ||
           would_replace_named(path, options->side_files) ||
           qn_would_replace(path, options->bucket_map) || qn_is_standard_input(path) ||
           is_data_in_an_input_folder(path, start, options);
}

quern_status qn_check_own_file(const char *option, const char *path, const char *start,
                               const quern_options *options, quern_error *err)
{
    bool is_input = is_an_input(path, start, options);
    if (is_input || qn_would_replace(path, options->output) ||
        would_replace_named(path, options->side_outputs))
        return qn_error(err, QUERN_USAGE, "%s would write over %s, which is %s of the job", option,
                        path, is_input ? "an input" : "the output");
    quern_status st = qn_check_output_name(path, "text", err);
    return qn_error_wrap(err, st, "%s", option);
}

/* A command also names files of data, which its job may well replace. */
static bool is_program(const char *path)
{
    static const char *const endings[] = {".py", ".sh", ".bash", ".awk", ".sed", ".pl",  ".rb",
                                          ".js", ".jq", ".R",    ".lua", ".php", ".jar", NULL};
    char room[4];
    quern_bytes head = qn_read_head(path, room, sizeof room);
    const char *ending = strrchr(path, '.');
    return qn_starts_with(head, quern_text("#!")) || quern_equal(head, quern_text("\177ELF")) ||
           (ending && qn_list_has(endings, quern_text(ending)));
}

static quern_status spare_code(const qn_invocation *invocation, const char *option,
                               const char *path, quern_error *err)
{
    bool is_code =
        path && (would_replace_any(path, invocation->source_files) ||
                 (would_replace_any(path, invocation->options.depends_on) && is_program(path)));
    return is_code ? qn_error(err, QUERN_USAGE, "%s would write over %s, which is the job's code",
                              option, path)
                   : QUERN_OK;
}

quern_status qn_check_code_is_spared(const qn_invocation *invocation, quern_error *err)
{
    quern_bytes name;
    for (const char *const *side = invocation->options.side_outputs; side && *side; side++)
        QN_TRY(spare_code(invocation, "--side-output", qn_split_setting(*side, &name), err));
    QN_TRY(spare_code(invocation, "--stats", invocation->stats_path, err));
    QN_TRY(spare_code(invocation, "--report", invocation->report_path, err));
    return spare_code(invocation, "-o", invocation->options.output, err);
}

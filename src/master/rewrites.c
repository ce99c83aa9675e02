#include "master/rewrites.h"

#include "db/remote.h"
#include "store/output_name.h"
#include "store/path.h"
#include "store/targets/manifest.h"
#include "task/job/runtime.h"

#include <stdlib.h>
#include <sys/stat.h>

typedef struct search {
    qn_rewrites *found;
    const quern_options *options;
    const qn_listing *inputs;
} search;

const char *qn_output_path(const quern_options *options, size_t index)
{
    quern_bytes name;
    if (index)
        return qn_split_setting(options->side_outputs[index - 1], &name);
    return options->output_folder ? options->output_folder : options->output;
}

quern_options qn_reading_for(const quern_options *reader, const quern_options *writer)
{
    quern_options options = *writer;
    options.inputs = reader->inputs;
    options.tables = reader->tables;
    options.queries = reader->queries;
    options.side_files = reader->side_files;
    options.depends_on = reader->depends_on;
    return options;
}

static bool is_same_file(const char *output, const char *input)
{
    return qn_remote_of(output) ? strcmp(output, input) == 0 : qn_is_same_place(output, input);
}

/* The inode spares most of a long list of arguments the walk along their paths. */
static bool is_an_argument(const quern_options *options, const char *output, ino_t inode)
{
    struct stat status;
    for (const char *const *input = options->inputs; input && *input; input++)
        if ((!inode || (stat(*input, &status) == 0 && status.st_ino == inode)) &&
            is_same_file(output, *input))
            return true;
    return false;
}

static bool may_replace_unread(const qn_rewrites *rewrites, const quern_options *options,
                               const char *output)
{
    struct stat status = {0};
    if (rewrites->may_replace)
        return true;
    if (!qn_remote_of(output) &&
        (stat(output, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0))
        return true;
    return is_an_argument(options, output, status.st_ino);
}

const char *qn_path_to_leave_unread(const qn_rewrites *rewrites, const quern_options *options,
                                    size_t index)
{
    const char *path = qn_output_path(options, index);
    if (!path || (index == 0 && options->output_folder))
        return path;
    const qn_remote *remote = qn_remote_of(path);
    if (remote && remote->local_file)
        return remote->local_file(path);
    return may_replace_unread(rewrites, options, path) ? path : NULL;
}

static quern_status add(qn_rewrites *rewrites, qn_rewrite rewrite, quern_error *err)
{
    QN_TRY(qn_array_reserve(&rewrites->items, &rewrites->capacity, rewrites->count + 1,
                            sizeof rewrite, err));
    rewrites->items[rewrites->count++] = rewrite;
    rewrites->reads_own_output = true;
    return QUERN_OK;
}

/* The job's code reads it: a side file, or a file that a command names. */
static bool is_read_by_the_code(const quern_options *options, const char *path)
{
    for (const char *const *file = options->depends_on; file && *file; file++)
        if (qn_is_same_place(path, *file))
            return true;
    quern_bytes name;
    for (const char *const *setting = options->side_files; setting && *setting; setting++)
        if (qn_is_same_place(path, qn_split_setting(*setting, &name)))
            return true;
    return false;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static quern_status refuse_unread(const char *path, const char *folder, quern_error *err)
{
    return qn_error(err, QUERN_USAGE,
                    "%s: it lies in the input folder %s, and would be overwritten unread; "
                    "write elsewhere, or give --replace if it is an earlier result",
                    path, folder);
}

static quern_status find_file(const search *s, size_t output, quern_error *err)
{
    qn_rewrite old = {{.path = qn_output_path(s->options, output)}, .output = output};
    const char *path = old.file.path;
    if (!path)
        return QUERN_OK;
    bool is_local = !qn_remote_of(path), reads_pipe = false, is_redirected = false;
    struct stat status;
    if (is_local && (stat(path, &status) != 0 || !S_ISREG(status.st_mode) ||
                     !qn_is_same_place(path, path))) /* as /dev/stdout, which is written through */
        return QUERN_OK;
    if (is_local)
        QN_TRY(qn_file_stamp_of(path, &old.file.stamp, err));
    for (size_t i = 0; i < s->inputs->count; i++) {
        const qn_input *input = &s->inputs->inputs[i];
        char file[PATH_MAX];
        if (qn_find_redirected_file(input->path, file))
            is_redirected |= qn_is_same_place(path, file);
        else
            reads_pipe |= input->is_stream && !input->rows;
        if (input->stamp.inode != old.file.stamp.inode || !is_same_file(path, input->path))
            continue;
        const char *argument = s->options->inputs[input->index];
        if (strcmp(argument, input->path) == 0)
            return add(s->found, (qn_rewrite){*input, .output = output}, err);
        return refuse_unread(path, argument, err);
    }
    /* The listing lacks a folder's hidden files, and those that are not text. */
    if (is_local && !may_replace_unread(s->found, s->options, path))
        for (const char *const *input = s->options->inputs; input && *input; input++)
            if (is_folder(*input) && qn_is_under(path, *input))
                return refuse_unread(path, *input, err);
    old.is_guess = !is_read_by_the_code(s->options, path) && !is_redirected;
    return is_local && (reads_pipe || !old.is_guess) ? add(s->found, old, err) : QUERN_OK;
}

/* Only parts can lie there: a folder that holds anything else is not replaced. */
static bool is_part_of(const char *folder, const char *path)
{
    char resolved[PATH_MAX], parent[PATH_MAX];
    if (qn_remote_of(folder)) {
        size_t length = strlen(folder) - qn_ends_with(quern_text(folder), quern_text("/"));
        return strncmp(path, folder, length) == 0 && path[length] == '/';
    }
    if (!qn_starts_with(quern_text(basename(path)), quern_text("part-")) ||
        !realpath(path, resolved))
        return false;
    qn_path_parent(parent, resolved);
    return qn_is_same_place(folder, parent) ||
           (qn_is_partition_folder(basename(parent)) && qn_is_under(parent, folder));
}

static quern_status find_parts(const search *s, quern_error *err)
{
    for (size_t i = 0; s->found->may_replace && i < s->inputs->count; i++)
        if (is_part_of(s->options->output_folder, s->inputs->inputs[i].path))
            QN_TRY(add(s->found, (qn_rewrite){.file = s->inputs->inputs[i]}, err));
    return QUERN_OK;
}

quern_status qn_rewrites_find(qn_rewrites *rewrites, const quern_options *options,
                              const qn_listing *inputs, quern_error *err)
{
    search s = {rewrites, options, inputs};
    /* Any table may be a view of the one that is written, and two addresses one database. */
    for (size_t i = 0; options->into && i < inputs->count; i++)
        rewrites->reads_own_output |= inputs->inputs[i].rows != NULL;
    if (options->output_folder)
        QN_TRY(find_parts(&s, err));
    size_t first = options->output_folder || options->into ? 1 : 0;
    for (size_t i = first; i <= qn_list_length(options->side_outputs); i++)
        QN_TRY(find_file(&s, i, err));
    return QUERN_OK;
}

const qn_rewrite *qn_rewrite_of(const qn_rewrites *rewrites, size_t output)
{
    for (size_t i = 0; i < rewrites->count; i++)
        if (rewrites->items[i].output == output)
            return &rewrites->items[i];
    return NULL;
}

/* A remote input is read only in the version that was listed. */
static quern_status check_remote(const qn_input *file, const atomic_bool *stop, quern_error *err)
{
    qn_reader *reader;
    char byte;
    size_t got;
    quern_status st = qn_input_open(&reader, file, 0, stop, err);
    if (st == QUERN_OK) {
        st = reader->ops->read(reader, &byte, 1, &got, err);
        qn_reader_close(reader);
    }
    return qn_error_wrap(err, st, "%s", file->path);
}

static bool has_changed(const qn_rewrite *rewrite)
{
    const qn_file_stamp *then = &rewrite->file.stamp;
    qn_file_stamp now;
    quern_error unused;
    if (qn_file_stamp_of(rewrite->file.path, &now, &unused) != QUERN_OK)
        return false; /* nothing is left to destroy */
    if (rewrite->is_guess)
        return now.inode == then->inode && now.size > then->size;
    return now.inode != then->inode || now.size != then->size ||
           now.modified_ns != then->modified_ns;
}

quern_status qn_rewrites_check(const qn_rewrites *rewrites, const atomic_bool *stop,
                               quern_error *err)
{
    for (size_t i = 0; i < rewrites->count; i++) {
        const qn_rewrite *rewrite = &rewrites->items[i];
        if (rewrite->file.version)
            QN_TRY(check_remote(&rewrite->file, stop, err));
        else if (has_changed(rewrite))
            return qn_error(err, QUERN_FAILED,
                            "%s: something wrote to it while the job ran, and the results would "
                            "overwrite that; it is left as it is",
                            rewrite->file.path);
    }
    return QUERN_OK;
}

void qn_rewrites_release(qn_rewrites *rewrites)
{
    free(rewrites->items);
    *rewrites = (qn_rewrites){0};
}

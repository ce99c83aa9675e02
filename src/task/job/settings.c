#include "task/job/settings.h"

#include "base/file.h"
#include "store/remote.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

typedef enum member_kind { PLAIN, TEXT, BYTES, LIST } member_kind;

typedef struct member {
    size_t offset, size;
    member_kind kind;
    bool shapes_result;
} member;

#define MEMBER(name, kind, shapes_result)                                                          \
    {                                                                                              \
        offsetof(quern_options, name), sizeof((quern_options){0}.name), kind, shapes_result        \
    }

/* Every option that an attempt or `prepare` may read. The inputs' listing stands for `inputs` in a
 * job's identity, and the side files' content for their paths. */
static const member members[] = {
    MEMBER(output, TEXT, true),
    MEMBER(output_folder, TEXT, true),
    MEMBER(part_suffix, TEXT, true),
    MEMBER(omit_empty_parts, PLAIN, true),
    MEMBER(params, LIST, true),
    MEMBER(side_files, LIST, true),
    MEMBER(side_outputs, LIST, true),
    MEMBER(memory_bytes, PLAIN, false),
    MEMBER(split_bytes, PLAIN, true),
    MEMBER(partitions, PLAIN, true),
    MEMBER(partitioner, TEXT, true),
    MEMBER(partition_by, LIST, true),
    MEMBER(bucket_map, TEXT, true),
    MEMBER(format, TEXT, true),
    MEMBER(delimiter, TEXT, true),
    MEMBER(no_header, PLAIN, true),
    MEMBER(header, PLAIN, true),
    MEMBER(skip_lines.given, PLAIN, true),
    MEMBER(skip_lines.count, PLAIN, true),
    MEMBER(footer.given, PLAIN, true),
    MEMBER(footer.count, PLAIN, true),
    MEMBER(backslash, PLAIN, true),
    MEMBER(explode, TEXT, true),
    MEMBER(record_separator, BYTES, true),
    MEMBER(max_record_bytes, PLAIN, true),
    MEMBER(encoding, TEXT, true),
    MEMBER(encodings, LIST, true),
    MEMBER(nulls, LIST, true),
    MEMBER(currency, TEXT, true),
    MEMBER(dates, TEXT, true),
    MEMBER(zone, TEXT, true),
    MEMBER(thousands, PLAIN, true),
    MEMBER(decimal_comma, PLAIN, true),
    MEMBER(where, LIST, true),
    MEMBER(lets, LIST, true),
    MEMBER(to, TEXT, true),
    MEMBER(chart, PLAIN, true),
    MEMBER(terminal_columns, PLAIN, false),
    MEMBER(tables, LIST, true),
    MEMBER(queries, LIST, true),
    MEMBER(into, TEXT, true),
    MEMBER(append, PLAIN, true),
    MEMBER(trace, PLAIN, false),
    MEMBER(census, PLAIN, false),
    MEMBER(phase, TEXT, true),
    MEMBER(like, LIST, true),
    MEMBER(job_name, BYTES, true),
    MEMBER(work_folder, TEXT, false),
    MEMBER(attempts, PLAIN, false),
    MEMBER(task_timeout_seconds, PLAIN, false),
    MEMBER(skip_bad_records, PLAIN, true),
};

static void save_member(const quern_options *options, const member *m, qn_wire *out)
{
    const void *at = (const char *)options + m->offset;
    if (m->kind == PLAIN) {
        qn_wire_bytes(out, qn_bytes(at, m->size));
    } else if (m->kind == TEXT) {
        qn_wire_text(out, *(const char *const *)at);
    } else if (m->kind == BYTES) {
        qn_wire_bytes(out, *(const quern_bytes *)at);
    } else {
        for (const char *const *item = *(const char *const *const *)at; item && *item; item++)
            qn_wire_text(out, *item);
        qn_wire_text(out, NULL);
    }
}

void qn_settings_identify(const quern_options *options, qn_wire *out)
{
    for (size_t i = 0; i < QN_COUNT_OF(members); i++)
        if (members[i].shapes_result)
            save_member(options, &members[i], out);
    qn_wire_number(out, options->sink != NULL);
    qn_wire_number(out, options->terminal_columns != 0); /* a resized window changes nothing */
}

void qn_settings_prefix(char prefix[PATH_MAX], const char *folder, uint32_t step)
{
    if (step)
        (void)snprintf(prefix, PATH_MAX, QN_STEP_FOLDER "/", folder, step);
    else
        (void)snprintf(prefix, PATH_MAX, "%s/", folder);
}

quern_status qn_settings_save(const qn_runtime *runtime, const char *prefix, quern_error *err)
{
    QN_TRY(qn_given_files_save(&runtime->given, prefix, err));
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s" QN_UPSTREAM_PREFIX, prefix);
    if (runtime->upstream)
        QN_TRY(qn_settings_save(runtime->upstream, path, err));
    if (!getcwd(path, sizeof path))
        return qn_error_errno(err, "finding the working directory");
    qn_wire out = {0};
    qn_wire_text(&out, path);
    qn_wire_bytes(&out, qn_bytes(&runtime->limits, sizeof runtime->limits));
    qn_wire_bytes(&out, runtime->survey->known);
    qn_wire_bytes(&out, runtime->table_list);
    qn_wire_text(&out, runtime->upstream_name);
    qn_wire_bytes(&out, runtime->upstream_layout);
    qn_wire_number(&out, runtime->options.sink != NULL);
    for (size_t i = 0; i < QN_COUNT_OF(members); i++)
        save_member(&runtime->options, &members[i], &out);
    (void)snprintf(path, sizeof path, "%s" QN_SETTINGS_NAME, prefix);
    quern_status st = qn_wire_check(&out, err);
    if (st == QUERN_OK)
        st = qn_write_new_file(path, qn_wire_content(&out), err);
    qn_wire_release(&out);
    return st;
}

static void load_plain(qn_unwire *in, void *at, size_t size)
{
    quern_bytes bytes = qn_unwire_bytes(in);
    in->failed |= bytes.size != size;
    if (!in->failed)
        memcpy(at, bytes.data, size);
}

/* A list takes its items from `*free_item` on. */
static void load_member(qn_unwire *in, quern_options *options, const member *m,
                        const char ***free_item)
{
    void *at = (char *)options + m->offset;
    if (m->kind == PLAIN) {
        load_plain(in, at, m->size);
    } else if (m->kind == TEXT) {
        *(const char **)at = qn_unwire_text(in);
    } else if (m->kind == BYTES) {
        *(quern_bytes *)at = qn_unwire_bytes(in);
    } else {
        *(const char *const **)at = *free_item;
        while ((*(*free_item)++ = qn_unwire_text(in)))
            continue;
    }
}

quern_status qn_settings_load(qn_saved_settings **saved, const char *prefix, quern_error *err)
{
    /* The sink itself stays in the master; workers only need to write pairs for it. */
    static const quern_sink masters_sink;
    qn_saved_settings *settings = *saved = calloc(1, sizeof **saved);
    if (!settings)
        return qn_error_oom(err);
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s" QN_SETTINGS_NAME, prefix);
    QN_TRY(qn_read_file(path, &settings->file, err));
    const char **free_item = settings->lists =
        calloc(settings->file.size + QN_COUNT_OF(members), sizeof *settings->lists);
    if (!free_item)
        return qn_error_oom(err);

    qn_unwire in = {qn_wire_content(&settings->file), false};
    const char *directory = qn_unwire_text(&in);
    load_plain(&in, &settings->limits, sizeof settings->limits);
    settings->findings = qn_unwire_bytes(&in);
    settings->table_list = qn_unwire_bytes(&in);
    settings->upstream_name = qn_unwire_text(&in);
    settings->upstream_layout = qn_unwire_bytes(&in);
    settings->options.sink = qn_unwire_number(&in) ? &masters_sink : NULL;
    for (size_t i = 0; i < QN_COUNT_OF(members); i++)
        load_member(&in, &settings->options, &members[i], &free_item);
    if (in.failed || !directory)
        return qn_error(err, QUERN_DAMAGED, "%s is damaged", path);
    /* A machine that lacks the master's working directory has a stand-in for it. */
    const char *stand_in = getenv("QUERN_DIRECTORY");
    directory = stand_in ? stand_in : directory;
    if (chdir(directory) == 0 || qn_file_remote_of(settings->options.work_folder))
        return QUERN_OK; /* with a depot, nodes need share no folder at all */
    return qn_error_errno(err, "%s", directory);
}

void qn_settings_free(qn_saved_settings *saved)
{
    if (!saved)
        return;
    qn_wire_release(&saved->file);
    free(saved->lists);
    free(saved);
}

#include "task/attempt/prepare.h"

#include "base/abi.h"
#include "base/machine.h"
#include "store/output_name.h"
#include "task/api/column_types.h"
#include "task/api/fields.h"
#include "task/api/notes.h"
#include "task/api/numbers.h"
#include "task/api/stored_tables.h"
#include "task/api/times.h"
#include "task/api/where.h"
#include "task/attempt/held_input.h"
#include "task/attempt/partition_link.h"
#include "task/attempt/phase.h"
#include "task/expressions/let.h"
#include "task/job/settings.h"

#include <stdio.h>
#include <stdlib.h>

enum { ATTEMPT_OWN_FILES = 256 };   /* for side outputs and user code */
enum { DEFAULT_HASHED_PARTS = 16 }; /* fixed, so that every machine makes the same parts */

typedef struct qn_preparation {
    qn_attempt_progress progress;
    qn_attempt attempt;
    qn_task_spec spec;
    quern_task task;
} qn_preparation;

static quern_status check_settings(const char *option, const char *form,
                                   const char *const *settings, quern_error *err)
{
    quern_bytes name;
    for (; settings && *settings; settings++)
        if (!qn_split_setting(*settings, &name))
            return qn_error(err, QUERN_USAGE, "%s %s: write it as NAME=%s", option, *settings,
                            form);
    return QUERN_OK;
}

static quern_status load_given_files(qn_runtime *runtime, const char *copies, quern_error *err)
{
    const quern_options *options = &runtime->options;
    QN_TRY(qn_given_files_load(&runtime->given, options, copies, err));
    const qn_wire *map = &runtime->given.contents[qn_list_length(options->side_files)];
    return qn_partitioner_init(&runtime->partitioner, options, qn_wire_content(map), err);
}

/* Of two outputs in one place, the later would replace the earlier. */
static bool is_same_place(const char *a, const char *b)
{
    return strcmp(a, b) == 0 || qn_is_same_place(a, b);
}

static quern_status name_side_outputs(qn_runtime *runtime, quern_error *err)
{
    static const quern_job plain_job;
    static const quern_options plain_options;
    size_t count = qn_list_length(runtime->options.side_outputs);
    if (count > QN_MAX_SIDE_OUTPUTS)
        return qn_error(err, QUERN_USAGE, "a job may have %d side outputs", QN_MAX_SIDE_OUTPUTS);
    runtime->side_outputs = calloc(count + 1, sizeof *runtime->side_outputs);
    if (!runtime->side_outputs)
        return qn_error_oom(err);
    for (size_t i = 0; i < count; i++) {
        qn_side_output *side = &runtime->side_outputs[runtime->side_output_count++];
        side->path = qn_split_setting(runtime->options.side_outputs[i], &side->name);
        QN_TRY(qn_row_style_choose(&side->style, &plain_job, &plain_options, NULL, NULL, err));
        const char *output = runtime->options.output;
        bool clashes = output && is_same_place(output, side->path);
        for (const qn_side_output *other = runtime->side_outputs; other < side; other++)
            clashes |=
                quern_equal(other->name, side->name) || is_same_place(other->path, side->path);
        if (clashes)
            return qn_error(err, QUERN_USAGE,
                            "--side-output %s: another output has that name or path",
                            runtime->options.side_outputs[i]);
    }
    return QUERN_OK;
}

static quern_status check_job(const quern_job *job, bool is_first, quern_error *err)
{
    const quern_fold *fold = job->fold;
    const char *fault = NULL;
    if (!job->map == !job->map_pair)
        fault = "a job needs either `map` or `map_pair`";
    else if (!is_first && (job->map || job->source))
        fault = "a job that follows another needs `map_pair`, and has no `source`";
    else if (job->source && (!job->map || !job->source->read))
        fault = "a job with a `source` needs its `read`, and `map`";
    else if (fold && job->combine)
        fault = "a job may have a `fold` or a `combine`, not both";
    else if (fold && (!fold->merge || fold->state_size == 0 || fold->state_size % 8 ||
                      fold->state_size > QUERN_MAX_STATE_SIZE))
        fault = "a fold needs `merge`, and a `state_size` that is a multiple of 8, up to 1024";
    else if (!job->reduce && (fold || job->combine || job->reduce_setup || job->reduce_teardown))
        fault = "this job needs a `reduce`; quern_identity passes the pairs on";
    return fault ? qn_error(err, QUERN_USAGE, "%s", fault) : QUERN_OK;
}

/* Options that say how the user's files are read mean nothing for a later link. */
static void begin_reading(qn_runtime *runtime, qn_link *link)
{
    link->reading =
        (qn_reading){&link->reading_options, &link->job, .max_record_bytes = QN_MAX_PAIR_BYTES};
    if (link == runtime->links) {
        link->reading_options = runtime->options;
        link->reading.max_record_bytes = runtime->limits.max_record_bytes;
    }
}

/* Returns `given`, or a copy that lasts as long as the job if `given` is shorter than `size`. */
static const void *at_full_size(quern_task *task, const void *given, size_t given_size, size_t size)
{
    void *copy = given && given_size < size ? quern_alloc(task, size) : NULL;
    return copy ? qn_import(copy, size, given, given_size) : given;
}

/* Copies the structs that the job points to; see abi.h. The library's own folds need no copy. */
static void import_parts(quern_task *task, quern_job *job, const quern_sizes *sizes)
{
    const quern_fold *fold = job->fold;
    if (fold != &quern_sum && fold != &quern_min && fold != &quern_max && fold != &quern_mean &&
        fold != &quern_tally)
        job->fold = at_full_size(task, fold, sizes->fold, sizeof *fold);
    job->source = at_full_size(task, job->source, sizes->source, sizeof *job->source);
    job->sink = at_full_size(task, job->sink, sizes->sink, sizeof *job->sink);
    job->sizes = sizes; /* `prepare` may have replaced the whole job */
}

static quern_status call_prepare(qn_runtime *runtime, qn_link *link, quern_error *err)
{
    quern_task *task = &runtime->preparation->task;
    task->attempt->link = link;
    if (link == runtime->links) {
        qn_compile_lets(task);
        qn_prepare_conditions(task);
        qn_want_let_fields(task);
    }
    bool had_source = link->job.source != NULL; /* the inputs were listed, or not, by that */
    const quern_sizes *sizes = qn_sizes_of(&link->job);
    if (link->job.prepare && !quern_failed(task))
        link->job.prepare(task, &link->job);
    import_parts(task, &link->job, sizes);
    if (had_source != (link->job.source != NULL))
        quern_fail(task, "`prepare` may replace a job's `source`, but not add or remove one");
    if (link == runtime->links) {
        qn_settle_reading(task);
        qn_settle_lets(task);
    }
    if (link->limits_results && (link->job.reduce || link->job.fold))
        quern_fail(task, "only a map-only job can limit its results");
    *err = task->attempt->error;
    return task->attempt->status;
}

/* Whole lines and whole JSON objects have no columns to keep, and are stored as they would be
 * printed. */
static quern_status choose_dataset_style(qn_runtime *runtime, qn_link *link, quern_error *err)
{
    const quern_job *job = &link->job;
    qn_row_style *style = &link->style;
    quern_options options = {.record_separator = runtime->options.record_separator,
                             .to = runtime->options.to};
    QN_TRY(qn_row_style_choose(style, job, &options, NULL, &runtime->links->reading, err));
    bool is_text = style->format == &qn_text_rows &&
                   (options.to || (job->writes_records && job->column_count <= 1));
    for (size_t i = 0; i < style->column_count; i++)
        is_text |= !style->columns[i].name;
    link->shown_format = style->format;
    if (!is_text)
        style->format = &qn_dataset_rows;
    return QUERN_OK;
}

static quern_status choose_style(qn_runtime *runtime, qn_link *link, quern_error *err)
{
    const quern_options *options = &runtime->options;
    const char *name = options->output_folder ? options->output_folder : options->output;
    bool to_sink = !name && (options->sink || link->job.sink);
    quern_bytes stem;
    link->whole_pieces = link->job.then || options->output_folder;
    if (!link->job.then && runtime->limits.keeping.is_kept)
        return choose_dataset_style(runtime, link, err);
    if (link->job.then || to_sink)
        return qn_row_style_choose(&link->style, &link->job, &(quern_options){.to = "pairs"}, NULL,
                                   NULL, err);
    if (options->output_folder)
        link->codec = qn_codec_of_name(options->part_suffix ? options->part_suffix : name, &stem);
    return qn_row_style_choose(&link->style, &link->job, options, name, &runtime->links->reading,
                               err);
}

/* Keys are hashed only where someone can tell the parts apart: in a folder, or to reducers that
 * keep state. Everywhere else results come in key order, however they were cut. */
static quern_status choose_partitions(qn_runtime *runtime, qn_link *link, quern_error *err)
{
    const quern_options *options = &runtime->options;
    bool is_last = !link->job.then;
    bool keeps_state = link->job.reduce_teardown && !link->job.teardown_only_flushes;
    link->partitioner = runtime->partitioner;
    bool hashes = link->job.partition || link->partitioner.kind != QN_BY_RANGE;
    bool parts_show = is_last && (options->output_folder || keeps_state);
    link->partitions = parts_show ? link->partitioner.count : 0;
    if (!link->partitions && keeps_state)
        link->partitions = 1;
    if (!link->partitions && hashes && parts_show)
        link->partitions = DEFAULT_HASHED_PARTS;
    link->partitioner.count = link->partitions;
    link->hashes_keys = hashes && link->partitions > 1;
    if (is_last && qn_link_is_map_only(link) && (hashes || options->partitions) && parts_show)
        return qn_error(
            err, QUERN_USAGE,
            "this job has no reduce, so it has no keys to partition: its parts follow the "
            "input, and --split-size sets their size");
    return QUERN_OK;
}

static quern_status add_link(qn_runtime *runtime, const quern_job *job, quern_error *err)
{
    if (runtime->link_count == QN_MAX_LINKS)
        return qn_error(err, QUERN_USAGE, "a chain may have %d jobs", QN_MAX_LINKS);
    qn_link *link = &runtime->links[runtime->link_count++];
    if (link == runtime->links)
        link->job = *job;
    else
        QN_TRY(qn_import_job(&link->job, job, link[-1].job.sizes, err));
    /* One `prepare` can so serve a whole chain. */
    if (!job->context && link != runtime->links)
        link->job.context = link[-1].job.context;
    begin_reading(runtime, link);
    QN_TRY(call_prepare(runtime, link, err));
    if (link->job.fold && !link->job.reduce)
        link->job.reduce = link->job.fold->reduce;
    QN_TRY(check_job(&link->job, link == runtime->links, err));
    QN_TRY(qn_reading_check(&link->reading, err));
    QN_TRY(choose_style(runtime, link, err));
    qn_find_stored_types(&runtime->preparation->task, link);
    qn_partition_results(&runtime->preparation->task, link);
    if (runtime->options.phase)
        QN_TRY(qn_keep_phase(runtime, link, err));
    return choose_partitions(runtime, link, err);
}

static quern_status prepare(qn_runtime *runtime, const quern_job *job, const char *copies,
                            quern_error *err)
{
    const quern_options *options = &runtime->options;
    QN_TRY(check_settings("--set", "VALUE", options->params, err));
    QN_TRY(check_settings("--side-file", "PATH", options->side_files, err));
    QN_TRY(check_settings("--side-output", "PATH", options->side_outputs, err));
    QN_TRY(load_given_files(runtime, copies, err));
    QN_TRY(name_side_outputs(runtime, err));

    runtime->links = calloc(QN_MAX_LINKS, sizeof *runtime->links);
    qn_preparation *preparation = aligned_alloc(_Alignof(qn_preparation), sizeof *preparation);
    if (!runtime->links || !preparation) {
        free(preparation);
        return qn_error_oom(err);
    }
    runtime->preparation = preparation;
    *preparation = (qn_preparation){.progress.record_offset = QN_NO_RECORD,
                                    .spec.memory_bytes = options->memory_bytes / 2};
    qn_attempt_init(&preparation->attempt, runtime, &preparation->spec, &preparation->progress);
    preparation->attempt.is_preparing = true;
    qn_task_init(&preparation->task, &preparation->attempt);
    qn_prepare_numbers(&preparation->task);
    qn_prepare_times(&preparation->task, &runtime->times);
    for (; job; job = runtime->links[runtime->link_count - 1].job.then)
        QN_TRY(add_link(runtime, job, err));
    qn_hold_small_input(&preparation->task);
    *err = preparation->attempt.error;
    return preparation->attempt.status;
}

static quern_status new_runtime(qn_runtime **runtime, const quern_job *job,
                                const quern_options *options, const qn_limits *limits,
                                qn_survey survey, const char *copies, quern_error *err)
{
    *runtime = calloc(1, sizeof **runtime + sizeof survey);
    if (!*runtime) {
        qn_survey_release(&survey);
        return qn_error_oom(err);
    }
    (*runtime)->survey = memcpy(*runtime + 1, &survey, sizeof survey);
    (*runtime)->options = *options;
    (*runtime)->limits = *limits;
    quern_status st = prepare(*runtime, job, copies, err);
    if (st != QUERN_OK) {
        qn_runtime_free(*runtime);
        *runtime = NULL;
    }
    return st;
}

quern_status qn_runtime_new(qn_runtime **runtime, const quern_job *job,
                            const quern_options *options, const qn_limits *limits, qn_survey survey,
                            quern_error *err)
{
    return new_runtime(runtime, job, options, limits, survey, NULL, err);
}

static void drop_unread_columns(quern_task *task, qn_row_style *style, uint64_t unread)
{
    quern_column *columns = quern_alloc(task, (style->column_count + 1) * sizeof *columns);
    if (!columns)
        return;
    for (size_t i = 0; i < style->column_count; i++)
        if (i >= 64 || !(unread >> i & 1))
            columns[i] = style->columns[i];
    style->columns = columns;
}

void qn_runtime_drop_order(qn_runtime *runtime)
{
    quern_task *task = &runtime->preparation->task;
    qn_link *last = &runtime->links[runtime->link_count - 1];
    task->attempt->link = last;
    if (last->drop_order)
        last->drop_order(task, &last->job);
    last->drop_order = NULL;
}

quern_status qn_runtime_begin(qn_runtime *runtime, quern_error *err)
{
    quern_task *task = &runtime->preparation->task;
    qn_link *last = &runtime->links[runtime->link_count - 1];
    qn_keeping keeping = runtime->limits.keeping;
    if (keeping.is_unordered)
        qn_runtime_drop_order(runtime);
    qn_stored_tables_load(task, runtime);
    if (keeping.unread_columns)
        drop_unread_columns(task, &last->style, keeping.unread_columns);
    if (task->attempt->status != QUERN_OK)
        *err = task->attempt->error;
    return task->attempt->status;
}

quern_status qn_runtime_stage(qn_runtime *runtime, quern_error *err)
{
    qn_attempt *attempt = &runtime->preparation->attempt;
    for (size_t i = 0; i < runtime->link_count && attempt->status == QUERN_OK; i++) {
        attempt->link = &runtime->links[i];
        if (attempt->link->job.stage)
            attempt->link->job.stage(&runtime->preparation->task);
    }
    *err = attempt->error;
    return attempt->status;
}

void qn_runtime_add_notes(qn_runtime *runtime, quern_bytes notes)
{
    qn_notes_gather(&runtime->preparation->attempt.notes, notes);
}

/* One phase alone has not seen all that the advice is about. */
const char *qn_runtime_advice(qn_runtime *runtime)
{
    const qn_link *link = runtime->preparation->attempt.link = runtime->links;
    if (!link->job.advise || runtime->options.phase)
        return NULL;
    return link->job.advise(&runtime->preparation->task);
}

size_t qn_runtime_memory_bytes(const qn_runtime *runtime)
{
    return runtime->given.total_bytes +
           atomic_load(&runtime->preparation->attempt.budget.used_bytes);
}

static quern_status prepare_saved(qn_runtime **runtime, const qn_job_finder *finder,
                                  qn_saved_settings *saved, const char *copies, quern_error *err)
{
    qn_error_format(err, "the worker has no job of that name");
    const quern_job *found = finder->find(saved->options.job_name, finder->context, err);
    if (!found)
        return QUERN_USAGE;
    quern_job job;
    QN_TRY(qn_import_job_again(&job, found, finder->sizes, err));
    /* Here each attempt is a process, with descriptors of its own, and maybe on another machine. */
    size_t files = qn_machine_open_files();
    saved->limits.open_files = files - qn_min(files, ATTEMPT_OWN_FILES);
    return new_runtime(runtime, &job, &saved->options, &saved->limits,
                       (qn_survey){.known = saved->findings}, copies, err);
}

static quern_status load(qn_runtime **runtime, const qn_job_finder *finder, const char *folder,
                         const char *prefix, quern_error *err)
{
    qn_saved_settings *saved = NULL;
    quern_status st = qn_settings_load(&saved, prefix, err);
    if (st == QUERN_OK)
        st = prepare_saved(runtime, finder, saved, prefix, err);
    if (st != QUERN_OK) {
        qn_settings_free(saved);
        return st;
    }
    (*runtime)->saved = saved;
    (*runtime)->table_list = saved->table_list;
    (*runtime)->upstream_name = saved->upstream_name;
    (*runtime)->upstream_layout = saved->upstream_layout;
    st = qn_store_join(&(*runtime)->store, folder, err);
    if (st == QUERN_OK)
        st = qn_store_join_depot((*runtime)->store, &saved->options, err);
    if (st == QUERN_OK)
        st = qn_runtime_begin(*runtime, err);
    char longer[PATH_MAX];
    (void)snprintf(longer, sizeof longer, "%s" QN_UPSTREAM_PREFIX, prefix);
    if (st == QUERN_OK && saved->upstream_name)
        st = load(&(*runtime)->upstream, finder, folder, longer, err);
    if (st != QUERN_OK) {
        qn_runtime_free(*runtime);
        *runtime = NULL;
    }
    return st;
}

quern_status qn_runtime_load(qn_runtime **runtime, const qn_job_finder *finder, const char *folder,
                             uint32_t step, quern_error *err)
{
    char prefix[PATH_MAX];
    qn_settings_prefix(prefix, folder, step);
    return load(runtime, finder, folder, prefix, err);
}

void qn_runtime_free(qn_runtime *runtime)
{
    if (!runtime)
        return;
    if (runtime->preparation) {
        qn_task_release(&runtime->preparation->task);
        qn_attempt_release(&runtime->preparation->attempt);
    }
    qn_given_files_release(&runtime->given);
    qn_partitioner_release(&runtime->partitioner);
    if (runtime->saved) { /* in the master, these are the session's */
        qn_store_free(runtime->store);
        qn_runtime_free(runtime->upstream);
    }
    qn_survey_release(runtime->survey);
    qn_settings_free(runtime->saved);
    free(runtime->preparation);
    free(runtime->side_outputs);
    free(runtime->links);
    free(runtime);
}

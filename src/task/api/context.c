/* What user code can ask of its task, or tell it, besides emitting. */
#include "records/parsers/dataset.h"
#include "task/api/task.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

void *quern_state(const quern_task *task)
{
    return task->state;
}

void *quern_context(const quern_task *task)
{
    return task->attempt->link->job.context;
}

const char *const *quern_params(const quern_task *task)
{
    static const char *const none[] = {NULL};
    const char *const *params = task->attempt->runtime->options.params;
    return params ? params : none;
}

/* The index of the last setting with this name, or the length of the list. */
static size_t find_setting(const char *const *settings, const char *name, const char **value)
{
    size_t count = qn_list_length(settings);
    for (size_t i = count; i--;) {
        quern_bytes found;
        *value = qn_split_setting(settings[i], &found);
        if (quern_equal(found, quern_text(name)))
            return i;
    }
    *value = NULL;
    return count;
}

const char *quern_param(const quern_task *task, const char *name)
{
    const char *value;
    find_setting(quern_params(task), name, &value);
    return value;
}

quern_bytes quern_side_file(quern_task *task, const char *name)
{
    const qn_runtime *runtime = task->attempt->runtime;
    const char *path;
    size_t index = find_setting(runtime->options.side_files, name, &path);
    if (path)
        return qn_wire_content(&runtime->given.contents[index]);
    qn_attempt_fail(task->attempt, QUERN_USAGE, "the job needs --side-file %s=PATH", name);
    return quern_text("");
}

const char *quern_work_folder(quern_task *task)
{
    qn_store *store = task->attempt->runtime->store;
    const char *folder = NULL;
    quern_error err;
    if (store)
        qn_task_check(task, qn_store_folder(store, &folder, &err), &err);
    else
        quern_fail(task, "`prepare` runs before there is a work folder; use `stage`");
    return folder;
}

void quern_count(quern_task *task, const char *name, int64_t amount)
{
    qn_attempt_count(task->attempt, name, (uint64_t)amount);
}

void quern_progress(quern_task *task)
{
    atomic_fetch_add_explicit(&task->attempt->progress->beats, 1, memory_order_relaxed);
}

bool quern_failed(const quern_task *task)
{
    return !qn_attempt_is_on(task->attempt);
}

qn_place qn_current_place(const qn_attempt *attempt)
{
    const quern_job *job = &attempt->link->job;
    bool by_line = job->map && (job->records == QUERN_LINES || attempt->link->reading.as_rows);
    return (qn_place){attempt->extent_index, by_line ? attempt->feed->line + 1 : 0,
                      attempt->feed->offset};
}

/* A dataset is no file that the user could open at some line, so a message shows the record. */
static void show_stored_row(const qn_attempt *attempt, char *message, size_t capacity)
{
    if (attempt->link != attempt->runtime->links ||
        attempt->extent.input.index >= attempt->runtime->limits.dataset_count)
        return;
    QN_SCOPED(qn_wire) row = {0};
    size_t size = strlen(message);
    qn_show_stored_row(attempt->feed, attempt->extent.kind == QN_STORED_PIECE, &row);
    if (row.data)
        (void)snprintf(message + size, capacity - size, "; the row is %s", row.data);
}

static __attribute__((format(printf, 3, 0))) void fail(qn_attempt *attempt, quern_status status,
                                                       const char *format, va_list arguments)
{
    if (attempt->status != QUERN_OK)
        return;
    qn_error_vformat(&attempt->error, format, arguments);
    attempt->status = status;
    attempt->outcome.is_jobs_fault = true;
    attempt->outcome.has_place = attempt->feed && status == QUERN_FAILED;
    if (attempt->outcome.has_place) {
        attempt->outcome.place = qn_current_place(attempt);
        show_stored_row(attempt, attempt->error.message, sizeof attempt->error.message);
    }
}

void quern_fail(quern_task *task, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* What `prepare` refuses is a parameter or an option: no record has been read yet. */
    fail(task->attempt, task->attempt->is_preparing ? QUERN_USAGE : QUERN_FAILED, format,
         arguments);
    va_end(arguments);
}

void quern_retry(quern_task *task, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(task->attempt, QUERN_SYSTEM, format, arguments);
    va_end(arguments);
}

void qn_skip_record(qn_attempt *attempt, qn_place place, const char *cause)
{
    qn_place_save(&place, &attempt->rejects);
    qn_wire_text(&attempt->rejects, attempt->outcome.reject_count++ < QN_MAX_CAUSES ? cause : NULL);
}

void quern_reject(quern_task *task, const char *format, ...)
{
    enum { MAX_CAUSE_BYTES = 400 };
    qn_attempt *attempt = task->attempt;
    va_list arguments;
    va_start(arguments, format);
    if (attempt->feed &&
        attempt->outcome.reject_count < attempt->runtime->options.skip_bad_records) {
        char cause[MAX_CAUSE_BYTES];
        (void)vsnprintf(cause, sizeof cause, format, arguments);
        show_stored_row(attempt, cause, sizeof cause);
        qn_skip_record(attempt, qn_current_place(attempt), cause);
    } else {
        attempt->outcome.is_rejection |= attempt->feed && attempt->status == QUERN_OK;
        fail(attempt, QUERN_FAILED, format, arguments);
    }
    va_end(arguments);
}

const char *quern_input_file(const quern_task *task)
{
    task->attempt->asked |= QN_ASKED_NAME;
    return task->attempt->extent.input.path ? task->attempt->extent.input.path : "";
}

size_t quern_input_index(const quern_task *task)
{
    task->attempt->asked |= QN_ASKED_INDEX;
    return task->attempt->extent.input.index;
}

uint64_t quern_input_offset(const quern_task *task)
{
    if (task->attempt->runtime->upstream) /* it then follows from the task's number */
        task->attempt->asked |= QN_ASKED_TASK;
    return task->attempt->feed ? task->attempt->feed->offset : 0;
}

static quern_id id_of(qn_digest digest)
{
    quern_id id;
    (void)snprintf(id.text, sizeof id.text, "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
    return id;
}

quern_id quern_task_id(const quern_task *task)
{
    task->attempt->asked |= QN_ASKED_TASK;
    return id_of(task->attempt->spec->task_id);
}

/* Tells apart the extents that share a name and each count their offsets from 0. */
static uint64_t part_of_input(const qn_attempt *attempt)
{
    if (attempt->extent.kind == QN_WHOLE_OBJECT)
        return (uint64_t)attempt->spec->number << 32 | attempt->extent_index;
    return attempt->extent.kind == QN_SOURCE_SPLIT ? attempt->extent.begin : 0;
}

/* From malloc. Of a member's path, only the archive's part exists, and is resolved. */
static char *real_path_of(const qn_input *input)
{
    if (!input->container)
        return realpath(input->path, NULL);
    char start[PATH_MAX], real[PATH_MAX], *path;
    (void)snprintf(start, sizeof start, "%s", input->path);
    for (char *slash; (slash = strrchr(start, '/'));) {
        *slash = '\0';
        if (realpath(start, real))
            return asprintf(&path, "%s%s", real, input->path + (slash - start)) < 0 ? NULL : path;
    }
    return strdup(input->path);
}

quern_id quern_record_id(const quern_task *task)
{
    qn_attempt *attempt = task->attempt;
    attempt->asked |= QN_ASKED_TASK;
    if (!attempt->feed)
        return quern_task_id(task);
    /* A file is the same file however the path to it is spelt. */
    const qn_input *input = &attempt->extent.input;
    if (!attempt->real_path && (input->stamp.inode || input->container) &&
        !(attempt->real_path = real_path_of(input)))
        qn_attempt_fail(attempt, QUERN_SYSTEM, "%s: its full path cannot be found",
                        quern_input_file(task));
    const char *path = attempt->real_path ? attempt->real_path : quern_input_file(task);
    char position[16];
    qn_store64(position, attempt->feed->offset);
    qn_store64(position + 8, part_of_input(attempt));
    qn_digest digest = qn_digest_add((qn_digest){0}, quern_text(path));
    digest = qn_digest_add(digest, qn_bytes(position, sizeof position));
    return id_of(qn_digest_add(digest, attempt->feed->record));
}

uint64_t quern_record_random(const quern_task *task, uint64_t seed)
{
    const qn_attempt *attempt = task->attempt;
    const qn_turn *turn = &attempt->spec->turn;
    char place[16] = {0};
    if (attempt->feed && turn->is_taken) {
        qn_store64(place, turn->records_before + attempt->feed->count);
    } else if (attempt->feed) {
        qn_store64(place, attempt->feed->offset);
        qn_store64(place + 8, (attempt->extent.file_number << 32) + part_of_input(attempt));
    }
    /* A seed that is hashed first keeps neighbouring seeds unrelated. */
    char seed_bytes[8];
    qn_store64(seed_bytes, seed);
    return qn_hash(qn_bytes(place, sizeof place),
                   qn_hash(qn_bytes(seed_bytes, sizeof seed_bytes), 0));
}

size_t quern_task_number(const quern_task *task)
{
    task->attempt->asked |= QN_ASKED_TASK;
    return task->attempt->spec->number;
}

unsigned quern_attempt_number(const quern_task *task)
{
    task->attempt->asked |= QN_ASKED_TASK;
    return task->attempt->spec->ordinal;
}

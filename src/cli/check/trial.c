#include "cli/check/trial.h"

#include "base/abi.h"
#include "shuffle/fold_traits.h"
#include "task/api/task.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Two keys that share a bit do no harm: the second is just not regrouped. */
#define SEEN_BITS (8 * 128 * QN_KIB)

/* The wrapper's part of a map task. */
typedef struct map_state {
    const quern_job *job;
    qn_emitter *emit; /* where pairs went before the wrapper took them */

    /* The sample, and this task's slice of it */
    uint64_t bytes_left, file_share, file_bytes_left;
    uint64_t record_count, first_record, end_record;
    uint64_t skipped_count, next_offset;
    size_t file;

    /* With QN_COMBINE_TWICE */
    quern_stash *held;   /* pairs for the second step */
    unsigned char *seen; /* a bit for each key */
} map_state;

/* A task's `context` and `state` belong to the user's job, so the wrapper keeps its own here. */
static qn_trial trial;
static quern_job user_jobs[QN_MAX_LINKS], wrapped_jobs[QN_MAX_LINKS];
static _Thread_local map_state own;

/* ---- Records: the sample and its slices ---- */

static void choose_slice(quern_task *task)
{
    size_t slice = quern_task_number(task) % (trial.cut_count + 1), files = 0;
    own.first_record = slice ? trial.cuts[slice - 1] : 0;
    own.end_record = slice < trial.cut_count ? trial.cuts[slice] : UINT64_MAX;
    for (qn_unwire split = {task->attempt->spec->split, false}; split.rest.size; files++)
        qn_extent_load(&split);
    /* Every file has its share, since a job may treat them differently. */
    own.file_bytes_left = own.file_share = qn_divide_up(trial.sample_bytes, qn_max(files, 1));
    own.bytes_left = 2 * trial.sample_bytes;
}

static void count_bytes(uint64_t bytes)
{
    own.file_bytes_left -= qn_min(own.file_bytes_left, bytes);
    own.bytes_left -= qn_min(own.bytes_left, bytes);
}

/* A record that crashed map is withheld from this task, but not from those of the other slices. It
 * must be counted all the same, or they would disagree on where a slice starts. */
static void count_skipped(const qn_attempt *attempt)
{
    uint64_t passed = 0, offset = attempt->feed->offset, skipped_from = offset;
    for (qn_unwire skips = {attempt->spec->skips, false}; skips.rest.size;) {
        qn_place place = qn_place_load(&skips);
        passed += place.extent < own.file || (place.extent == own.file && place.offset < offset);
        if (place.extent == own.file && place.offset >= own.next_offset)
            skipped_from = qn_min(skipped_from, place.offset);
    }
    count_bytes(offset - skipped_from);
    own.record_count += passed - own.skipped_count;
    own.skipped_count = passed;
    own.next_offset = offset + 1;
}

/* Counts map's current record, and returns whether it is in this task's slice. A job that takes
 * blocks of lines gets one line at a time here, as in any traced run. */
static bool take_record(quern_task *task)
{
    const qn_attempt *attempt = task->attempt;
    if (own.file != attempt->extent_index) {
        own.file = attempt->extent_index;
        own.file_bytes_left = own.file_share;
        own.next_offset = 0;
    }
    count_skipped(attempt);
    bool is_done = !own.bytes_left || own.record_count >= own.end_record;
    if (is_done || !own.file_bytes_left) {
        quern_count(task, QN_SAMPLE_IS_PARTIAL, 1);
        qn_stop_reading(task, is_done);
        return false;
    }
    count_bytes(attempt->feed->record.size + 1);
    return own.record_count++ >= own.first_record;
}

static void map(quern_task *task, quern_bytes record)
{
    if (take_record(task))
        own.job->map(task, record);
}

static void map_pair(quern_task *task, quern_bytes key, const quern_value *value)
{
    if (take_record(task))
        own.job->map_pair(task, key, value);
}

/* ---- Pairs: thinning, and combining in two steps ----
 *
 * Some pairs are held back until map has ended and the others have been flushed. For a fold these
 * are each key's later values, so that reduce merges its first value with the state of the rest.
 * For a combiner they are the first values, and then all that the combiner made of the rest. */

static void hold(quern_task *task, quern_bytes key, quern_bytes order, const quern_value *value)
{
    (void)task;
    bool is_number = value->type == QUERN_INT || value->type == QUERN_DOUBLE;
    quern_stash_add(own.held, key);
    quern_stash_add(own.held, order);
    quern_stash_add(own.held, qn_bytes(value, sizeof *value));
    quern_stash_add(own.held, is_number ? quern_text("") : value->bytes);
}

/* A stash lends only one value at a time. */
static bool copy_next(quern_task *task, quern_buffer *copy)
{
    quern_bytes bytes;
    copy->size = 0;
    return quern_stash_next(own.held, &bytes) && quern_append(task, copy, bytes);
}

static void emit_held(quern_task *task)
{
    quern_buffer key = {0}, order = {0}, typed = {0};
    quern_bytes text;
    qn_flush_pairs(task);
    quern_stash_rewind(own.held);
    /* From here on, the combiner's pairs are final. */
    own.seen = NULL;
    while (copy_next(task, &key) && copy_next(task, &order) && copy_next(task, &typed) &&
           quern_stash_next(own.held, &text)) {
        quern_value value;
        memcpy(&value, typed.data, sizeof value);
        if (value.type != QUERN_INT && value.type != QUERN_DOUBLE)
            value.bytes = text;
        own.emit(task, quern_buffer_bytes(&key), quern_buffer_bytes(&order), &value);
    }
}

static bool is_first_of_key(quern_bytes key)
{
    uint64_t bit = qn_hash(key, 0) % SEEN_BITS;
    bool is_first = !(own.seen[bit / 8] >> bit % 8 & 1);
    own.seen[bit / 8] |= (unsigned char)(1 << bit % 8);
    return is_first;
}

static void emit(quern_task *task, quern_bytes key, quern_bytes order, const quern_value *value)
{
    if (own.job == user_jobs && qn_hash(key, 1) % trial.thinning)
        return;
    bool is_held = own.seen && is_first_of_key(key) == (own.job->combine != NULL);
    (is_held ? hold : own.emit)(task, key, order, value);
}

static void combine_setup(quern_task *task)
{
    if (own.seen)
        qn_intercept_pairs(task, hold);
    if (own.job->combine_setup)
        own.job->combine_setup(task);
}

/* ---- The wrapped job ---- */

static size_t link_of(const quern_task *task)
{
    return (size_t)(task->attempt->link - task->attempt->runtime->links);
}

static void map_setup(quern_task *task)
{
    own = (map_state){&user_jobs[link_of(task)], .emit = qn_intercept_pairs(task, emit)};
    if (own.job == user_jobs)
        choose_slice(task);
    if (trial.combining == QN_COMBINE_TWICE && (own.job->combine || own.job->fold) &&
        (own.held = quern_stash_new(task)))
        own.seen = quern_alloc(task, SEEN_BITS / 8);
    if (own.job->map_setup)
        own.job->map_setup(task);
}

static void map_teardown(quern_task *task)
{
    if (own.job->map_teardown)
        own.job->map_teardown(task);
    if (own.seen)
        emit_held(task);
    quern_count(task, QN_SAMPLE_RECORDS, (int64_t)own.record_count);
}

/* A reducer with a tear-down may keep state across keys, so of several parts only the first is
 * used.
 */
static size_t first_part(quern_task *task, quern_bytes key, size_t partitions)
{
    (void)task, (void)key, (void)partitions;
    return 0;
}

static void reduce_setup(quern_task *task)
{
    const quern_job *job = &user_jobs[link_of(task)];
    if (quern_task_number(task) == 0 && job->reduce_setup)
        job->reduce_setup(task);
}

static void reduce_teardown(quern_task *task)
{
    if (quern_task_number(task) == 0)
        user_jobs[link_of(task)].reduce_teardown(task);
}

static const quern_job *wrap(const quern_job *job, const quern_sizes *sizes, size_t link);

/* The user's `prepare` may replace any function of the job, so they are wrapped only after it. */
static void prepare(quern_task *task, quern_job *job)
{
    size_t link = link_of(task);
    const quern_sizes *sizes = qn_sizes_of(job);
    job->prepare = user_jobs[link].prepare;
    if (job->prepare)
        job->prepare(task, job);
    if (qn_fold_counts_repeats(job->fold)) /* quern's own, so there is nothing to test */
        job->fold = NULL;
    if (trial.combining == QN_COMBINE_NEVER)
        job->combine = NULL;
    user_jobs[link] = *job;
    job->map_setup = map_setup;
    job->map_teardown = map_teardown;
    job->combine_setup = combine_setup;
    job->map_rows = NULL;
    job->map_vectors = NULL;
    job->advise = NULL; /* it would see only the sample */
    if (job->reduce_teardown && trial.least_reduce_tasks) {
        job->partition = first_part;
        job->reduce_setup = reduce_setup;
        job->reduce_teardown = reduce_teardown;
    }
    if (link == 0) {
        job->map = job->map ? map : NULL;
        job->map_pair = job->map_pair ? map_pair : NULL;
    }
    if (job->then && link + 1 < QN_MAX_LINKS)
        job->then = wrap(job->then, sizes, link + 1);
}

static const quern_job *wrap(const quern_job *job, const quern_sizes *sizes, size_t link)
{
    qn_import(&user_jobs[link], sizeof *job, job, sizes->job);
    user_jobs[link].sizes = sizes;
    wrapped_jobs[link] = user_jobs[link];
    wrapped_jobs[link].prepare = prepare;
    return &wrapped_jobs[link];
}

const quern_job *qn_trial_wrap(const quern_job *job, const qn_trial *given)
{
    trial = *given;
    return wrap(job, qn_sizes_of(job), 0);
}

/* ---- As a worker's argument ---- */

void qn_trial_to_text(const qn_trial *t, char text[QN_TRIAL_TEXT_BYTES])
{
    text += sprintf(text, "%d,%zu,%" PRIu64 ",%" PRIu64, t->combining, t->least_reduce_tasks,
                    t->sample_bytes, t->thinning);
    for (size_t i = 0; i < t->cut_count; i++)
        text += sprintf(text, ",%" PRIu64, t->cuts[i]);
}

static uint64_t take_number(char **text)
{
    return strtoull(*text + (**text == ','), text, 10);
}

qn_trial qn_trial_from_text(char *text)
{
    qn_trial t = {.combining = (qn_combining)take_number(&text)};
    t.least_reduce_tasks = take_number(&text);
    t.sample_bytes = take_number(&text);
    t.thinning = qn_max(take_number(&text), 1);
    while (*text && t.cut_count < QN_MOST_CUTS)
        t.cuts[t.cut_count++] = take_number(&text);
    return t;
}

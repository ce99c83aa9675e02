/* A map attempt: reads each extent of its split, and feeds the records to the job. */
#include "db/source.h"
#include "records/binding.h"
#include "task/api/spill.h"
#include "task/api/where.h"
#include "task/attempt/attempt.h"
#include "task/attempt/trace_map.h"
#include "task/attempt/upstream.h"
#include "task/expressions/let.h"

#include <stdlib.h>

enum { SAMPLE_KEYS = 1024, SAMPLE_KEYS_PER_SLOT = 64, MAX_SAMPLE_KEYS = 16384 };

static void map_pair(quern_task *task, quern_bytes frame)
{
    (void)frame;
    const quern_value *pair = task->attempt->feed->fields;
    task->attempt->link->job.map_pair(task, pair[0].bytes, &pair[1]);
}

static void map_unless_left_out(quern_task *task, quern_bytes record)
{
    const qn_attempt *attempt = task->attempt;
    const quern_job *job = &attempt->link->job;
    for (qn_unwire skips = {attempt->spec->skips, false}; skips.rest.size;) {
        qn_place place = qn_place_load(&skips);
        if (place.extent == attempt->extent_index && place.offset == attempt->feed->offset) {
            quern_reject(task, "map crashes or hangs on this record");
            return;
        }
    }
    qn_binding *binding = attempt->feed->binding;
    if (attempt->link->reading_options.nulls && binding)
        qn_mark_nulls(&attempt->runtime->options, binding, binding->fields, binding->field_count);
    const qn_link *link = attempt->link;
    if (link->lets ? qn_compute_fields(task) : !link->conditions || qn_meets_conditions(task, 0))
        (job->map ? job->map : map_pair)(task, record);
    if (link->lets)
        qn_clear_computed_fields(task);
    if (link->limits_results &&
        attempt->spec->turn.results_before + task->row_count >= link->result_limit)
        qn_stop_reading(task, true);
}

bool quern_feed(quern_task *task, quern_bytes record)
{
    qn_feed *feed = task->attempt->feed;
    if (!feed || !qn_feed_is_open(feed) || !qn_feed_record(feed, record, feed->line))
        return false;
    feed->line++;
    atomic_fetch_add_explicit(&task->attempt->progress->done_bytes, record.size + 1,
                              memory_order_relaxed);
    return true;
}

static void read_records(quern_task *task, const qn_extent *extent)
{
    const quern_bytes *records = task->attempt->runtime->options.records;
    for (uint64_t i = extent->begin; i < extent->end && quern_feed(task, records[i]); i++)
        continue;
}

/* Before map sees any of it, since map may have side effects. */
static quern_status verify_object(qn_store *store, const qn_extent *extent, quern_error *err)
{
    if (extent->kind != QN_STREAM_CHUNK && extent->kind != QN_WHOLE_OBJECT &&
        extent->kind != QN_STORED_PIECE)
        return QUERN_OK;
    qn_piece content = {extent->end - extent->begin, extent->checksum};
    quern_status st = qn_piece_verify(store, extent->object, content, err);
    return qn_error_wrap(err, st, "%s", qn_input_name(&extent->input));
}

static void read_extent(quern_task *task, qn_extent_reader *reader)
{
    qn_attempt *attempt = task->attempt;
    const qn_extent *extent = &attempt->extent;
    const quern_source *source = attempt->link->job.source;
    quern_error err;
    quern_status st = QUERN_OK;
    reader->feed->line = extent->head_lines;
    if (extent->kind == QN_SOURCE_SPLIT)
        source->read(task, extent->begin, source->context);
    else if (extent->kind == QN_RECORD_RANGE)
        read_records(task, extent);
    else if ((st = verify_object(reader->store, extent, &err)) == QUERN_OK)
        st = qn_extent_read(reader, extent, &err);
    if (st != QUERN_OK)
        qn_attempt_fail(attempt, st, "%s", err.message);
    if (attempt->status == QUERN_DAMAGED)
        attempt->outcome.lost_input = attempt->extent_index;
}

/* Files in a row that have one layout. */
typedef struct like_files {
    const char *first_name;
    uint64_t layout_hash;
    qn_wire description;
    size_t count;
} like_files;

static void tell_of_files(qn_attempt *attempt, like_files *files)
{
    if (files->description.size)
        qn_trace_files(&attempt->trace, files->first_name, qn_wire_content(&files->description),
                       files->count);
    qn_wire_release(&files->description);
    *files = (like_files){0};
}

static void note_file(qn_attempt *attempt, const qn_extent_reader *reader, like_files *files)
{
    const qn_extent *extent = &attempt->extent;
    quern_bytes layout =
        extent->kind == QN_WHOLE_FILE ? qn_wire_content(&reader->opening.layout) : extent->layout;
    if (extent->continues || extent->kind == QN_STORED_PIECE || layout.size == 0 ||
        attempt->status != QUERN_OK)
        return;
    uint64_t hash = qn_hash(layout, 0);
    if (files->count == 0 || hash != files->layout_hash) {
        tell_of_files(attempt, files);
        *files = (like_files){qn_input_name(&extent->input), .layout_hash = hash};
        qn_layout_show(layout, &files->description);
    }
    files->count++;
}

static void read_extents(quern_task *task, qn_feed *feed)
{
    qn_attempt *attempt = task->attempt;
    const qn_task_spec *spec = attempt->spec;
    qn_attempt_progress *progress = attempt->progress;
    qn_extent_reader reader = {&attempt->link->reading,
                               attempt->runtime->store,
                               &attempt->budget,
                               feed,
                               .done_bytes = &progress->done_bytes,
                               .access = qn_attempt_access(attempt),
                               .open_table_range = qn_open_table_range};
    reader.skips_folders = attempt->link->conditions ? qn_folders_fail_conditions : NULL;
    like_files files = {0};
    for (qn_unwire split = {spec->split, false}; split.rest.size && qn_attempt_is_on(attempt);) {
        if (attempt->has_read_enough)
            break;
        feed->cancelled = &progress->cancelled; /* after qn_stop_reading */
        attempt->extent = qn_extent_load(&split);
        if (spec->begin_known) {
            attempt->extent.begin = spec->begin;
            attempt->extent.begin_is_exact = true;
        }
        atomic_store(&progress->extent, (uint32_t)attempt->extent_index);
        read_extent(task, &reader);
        note_file(attempt, &reader, &files);
        atomic_store(&progress->record_offset, QN_NO_RECORD);
        free(attempt->real_path);
        attempt->real_path = NULL;
        attempt->extent_index++;
    }
    tell_of_files(attempt, &files);
    attempt->outcome.begin = reader.begin;
    attempt->outcome.end = reader.end;
    attempt->outcome.lines = feed->line;
    qn_extent_reader_release(&reader);
}

static bool reads_upstream(const qn_attempt *attempt)
{
    return attempt->runtime->upstream && attempt->link == attempt->runtime->links;
}

static void read_split(quern_task *task)
{
    qn_attempt *attempt = task->attempt;
    const qn_task_spec *spec = attempt->spec;
    const quern_job *job = &attempt->link->job;
    qn_attempt_progress *progress = attempt->progress;
    bool looks_first = spec->skips.size || attempt->link->conditions ||
                       attempt->link->limits_results ||
                       (attempt->link->reading.field_count && attempt->runtime->options.nulls &&
                        *attempt->runtime->options.nulls);
    qn_feed feed = {.map = looks_first || attempt->link->lets ? map_unless_left_out
                           : job->map                         ? job->map
                                                              : map_pair,
                    .on_bad_record = quern_reject,
                    .on_bad_input = quern_fail,
                    .on_count = quern_count,
                    .context = task,
                    .status = &attempt->status,
                    .cancelled = &progress->cancelled,
                    .shown_offset = &progress->record_offset};
    attempt->feed = &feed;
    if (task->is_traced)
        qn_trace_records(task, &feed);
    if (feed.map == job->map && job->pure)
        feed.map_rows = job->map_rows;
    else if (feed.map == map_unless_left_out && !looks_first && job->pure && job->map_rows)
        feed.map_rows = qn_compute_batch;
    qn_offer_vectors(task, &feed);
    (reads_upstream(attempt) ? qn_read_upstream : read_extents)(task, &feed);
    attempt->feed = NULL;
    qn_attempt_count(attempt, "quern.map_input_records", feed.count);
    if (!attempt->downstream && qn_main_runtime(attempt->runtime) == attempt->runtime)
        qn_attempt_count(attempt, "quern.map_input_bytes", atomic_load(&progress->done_bytes));
}

void qn_map_split(quern_task *task)
{
    qn_attempt *attempt = task->attempt;
    qn_unwire split = {attempt->spec->split, false};
    /* So that set-up can ask for the file. */
    attempt->extent =
        reads_upstream(attempt)
            ? (qn_extent){QN_STORED_PIECE, .input.path = attempt->runtime->upstream_name}
            : qn_extent_load(&split);
    qn_task_begin(task, attempt->link->job.map_setup);
    read_split(task);
    if (task->state && attempt->link->job.map_teardown)
        attempt->link->job.map_teardown(task);
}

static void map_to_piece(quern_task *task)
{
    qn_attempt *attempt = task->attempt;
    qn_piece_writer *piece = qn_piece_open(attempt);
    if (!piece)
        return;
    task->rows = &piece->rows;
    qn_map_split(task);
    attempt->outcome.piece = qn_piece_finish(piece);
    qn_piece_free(piece);
    qn_attempt_count(attempt, "quern.map_output_pairs", task->row_count);
}

static void map_to_writer(quern_task *task, qn_run_writer *writer)
{
    qn_attempt *attempt = task->attempt;
    const quern_job *job = &attempt->link->job;
    size_t limit_bytes = attempt->spec->buffer_bytes / (job->combine ? 2 : 1);
    qn_spill spill, combined;
    qn_spill_init(&combined, task, limit_bytes, NULL, writer);
    qn_spill_init(&spill, task, limit_bytes, job->combine ? &combined : NULL, writer);
    if (task->is_traced)
        qn_trace_mapped_pairs(task);
    qn_key_counts key_counts;
    qn_key_counts_init(&key_counts, qn_link_prefix_bytes(attempt->link));
    spill.key_counts = attempt->runtime->options.census ? &key_counts : NULL;
    qn_map_split(task);
    qn_spill_flush(&spill);
    if (spill.key_counts)
        qn_key_counts_finish(&key_counts, &attempt->trace);
    qn_spill_release(&spill);
    qn_spill_flush(&combined);
    qn_spill_release(&combined);
    task->spill = NULL;
    task->sums = task->states = task->values = NULL;
    qn_attempt_count(attempt, "quern.map_output_pairs", qn_spill_pair_count(&spill));
    if (job->combine)
        qn_attempt_count(attempt, "quern.combine_output_pairs", qn_spill_pair_count(&combined));
}

static void map_to_runs(quern_task *task)
{
    qn_attempt *attempt = task->attempt;
    const qn_link *link = attempt->link;
    const qn_runtime *runtime = attempt->runtime;
    bool needs_ranges = !link->hashes_keys && link->partitions != 1;
    qn_sample sample;
    qn_object_writer object;
    qn_run_writer writer;
    qn_sample_init(&sample, qn_clamp(runtime->limits.slots * SAMPLE_KEYS_PER_SLOT, SAMPLE_KEYS,
                                     MAX_SAMPLE_KEYS));
    qn_object_writer_init(&object, runtime->store, attempt->spec->object, 0);
    qn_run_writer_init(&writer, &object, needs_ranges ? &sample : NULL, runtime->limits.block_bytes,
                       &attempt->budget);
    writer.packs = runtime->limits.packs_runs;
    writer.index.gap_bytes = attempt->spec->index_gap_bytes;
    map_to_writer(task, &writer);
    qn_attempt_finish_runs(attempt, &writer);
    qn_attempt_count(attempt, "quern.shuffle_bytes", object.size);
    qn_sample_save(&sample, &attempt->sample);
    qn_run_writer_release(&writer);
    qn_object_writer_release(&object);
    qn_sample_release(&sample);
}

void qn_run_map(qn_attempt *attempt)
{
    quern_task task;
    qn_task_init(&task, attempt);
    task.is_traced = attempt->trace.limit > 0;
    if (qn_link_is_map_only(attempt->link))
        map_to_piece(&task);
    else
        map_to_runs(&task);
    /* Only now, since the fold may use the task's state up to the last flush. */
    qn_task_release(&task);
}

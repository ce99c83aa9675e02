/* The key covers the job, the task's specification and the bytes of its split. Two more things are
 * known only after map has run:
 *
 * - Whether it asked for its file's name or index. What it asked for is added to the key, and a
 *   look-up tries each combination. So a renamed file is found unless the name was used.
 * - How far it read outside a range, to find its first record and finish its last. The entry holds
 *   that reach and a digest of those margins, which a look-up checks.
 *
 * An entry's first part is the reach, the digest and the outcome. Each object follows as a part. */
#include "task/attempt/cached_map.h"

#include "records/describe/describe.h"
#include "records/folders.h"
#include "store/cache_folder.h"

#include <unistd.h>

/* The coarsest clock of a file system, FAT's, and a second for rounding. */
enum { CLOCK_TICK_SECONDS = 3 };

/* ---- The key ---- */

/* Members are left out by name, so one that is added later counts unless someone decides not. */
static void save_task(const qn_attempt *attempt, qn_wire *facts)
{
    qn_task_spec spec = *attempt->spec;
    spec.number = spec.ordinal = 0;
    spec.task_id = (qn_digest){0};
    spec.object = spec.memory_bytes = spec.buffer_bytes = spec.input_bytes = 0;
    spec.index_gap_bytes = 0;
    spec.split = quern_text("");
    spec.begin = spec.begin_known = 0; /* see begins_right */
    spec.cache.folder = NULL;
    spec.cache.room_bytes = 0;
    qn_task_spec_save(&spec, facts);
}

/* Of the input's name and place, only what decides how it is read. */
static void save_extent(const qn_attempt *attempt, qn_extent extent, qn_wire *facts)
{
    const qn_reading *reading = &qn_first_runtime(attempt->runtime)->links->reading;
    const qn_input input = extent.input;
    if (extent.kind == QN_WHOLE_FILE) {
        const qn_format *format = reading->as_rows ? qn_format_of_file(input.path) : NULL;
        qn_wire_text(facts, format ? format->name : NULL);
        qn_wire_number(facts, qn_codec_of_name(input.path, NULL));
        qn_wire_number(facts, qn_name_suggests_type(input.path));
        qn_wire_text(facts, qn_encoding_of(reading->options, input.index));
        if (reading->as_rows)
            qn_folders_identify(qn_folders_of(&input), facts);
    }
    qn_layout_identify(extent.layout, facts);
    extent.layout = quern_text("");
    extent.input = (qn_input){.index = attempt->spec->cache.tells_inputs_apart ? input.index : 0,
                              .container = input.container};
    qn_extent_save(&extent, facts);
}

/* Returns false for a split that is no file's, or whose file cannot be read as it was listed. */
static bool make_key(const qn_cached_map *cached, qn_digest *key)
{
    const qn_attempt *attempt = cached->attempt;
    QN_SCOPED(qn_wire) facts = {0};
    quern_error unused;
    *key = (qn_digest){0};
    save_task(attempt, &facts);
    for (qn_unwire split = {attempt->spec->split, false}; split.rest.size;) {
        qn_extent extent = qn_extent_load(&split);
        if (split.failed || (extent.kind != QN_WHOLE_FILE && extent.kind != QN_FILE_RANGE))
            return false;
        save_extent(attempt, extent, &facts);
        uint64_t end = extent.kind == QN_WHOLE_FILE ? extent.input.stamp.size + 1 : extent.end;
        if (qn_digest_add_content(key, &cached->content, &extent.input, extent.begin, end,
                                  &unused) != QUERN_OK)
            return false;
    }
    *key = qn_digest_add(*key, qn_wire_content(&facts));
    return !facts.failed;
}

/* `asked` is a set of qn_question. */
static qn_digest key_with_answers(const qn_cached_map *cached, unsigned asked)
{
    const qn_attempt *attempt = cached->attempt;
    qn_digest key = qn_digest_add(cached->key, qn_bytes(&asked, sizeof asked));
    for (qn_unwire split = {attempt->spec->split, false}; split.rest.size;) {
        qn_input input = qn_extent_load(&split).input;
        const uint64_t place[] = {
            input.index, qn_survey_input_count(qn_first_runtime(attempt->runtime)->survey)};
        if (asked & QN_ASKED_NAME)
            key = qn_digest_add(key, quern_text(input.path));
        if (asked & QN_ASKED_INDEX)
            key = qn_digest_add(key, qn_bytes(place, sizeof place));
    }
    return key;
}

static quern_status digest_margins(const qn_cached_map *cached, qn_reach reach, qn_digest *digest,
                                   quern_error *err)
{
    const qn_extent *range = &cached->first;
    *digest = (qn_digest){0};
    if (range->kind != QN_FILE_RANGE || !reach.end)
        return QUERN_OK;
    QN_TRY(qn_digest_add_content(digest, &cached->content, &range->input, reach.begin, range->begin,
                                 err));
    return qn_digest_add_content(digest, &cached->content, &range->input, range->end, reach.end,
                                 err);
}

static bool inputs_have_rested(const qn_cached_map *cached)
{
    for (qn_unwire split = {cached->attempt->spec->split, false}; split.rest.size;) {
        qn_extent extent = qn_extent_load(&split);
        if (!qn_input_has_rested(&extent.input, CLOCK_TICK_SECONDS))
            return false;
    }
    return true;
}

/* ---- Reusing ---- */

/* An attempt that is not told where to begin guesses, and the master checks a stored beginning as
 * it checks a guess. */
static bool begins_right(const qn_task_spec *spec, const qn_outcome *outcome)
{
    return !spec->begin_known || outcome->begin == spec->begin;
}

/* A piece that stayed in memory has no checksum, and here it may become a file. */
static quern_status restore_object(const qn_attempt *attempt, qn_cache_entry *entry, size_t index,
                                   qn_piece *piece, quern_error *err)
{
    if (piece->size == 0)
        return QUERN_OK;
    qn_object_writer object;
    qn_object_writer_init(&object, attempt->runtime->store, attempt->spec->object + index,
                          piece->size);
    quern_status st = qn_cache_entry_copy_out(entry, &object.writer, &piece->checksum, err);
    if (st == QUERN_OK)
        st = qn_object_writer_finish(&object, err);
    qn_object_writer_release(&object);
    return st;
}

static quern_status restore_objects(const qn_attempt *attempt, qn_cache_entry *entry,
                                    qn_outcome *outcome, qn_wire *side_pieces, quern_error *err)
{
    QN_TRY(restore_object(attempt, entry, 0, &outcome->piece, err));
    qn_unwire stored = {outcome->side_pieces, false};
    for (size_t i = 1; i <= attempt->runtime->side_output_count; i++) {
        qn_piece piece = qn_piece_load(&stored);
        QN_TRY(restore_object(attempt, entry, i, &piece, err));
        qn_piece_save(&piece, side_pieces);
    }
    outcome->side_pieces = qn_wire_content(side_pieces);
    return qn_wire_check(side_pieces, err);
}

/* The file may have had another name, and the job may have been watched in another way. */
static void retell_trace(const qn_cached_map *cached, quern_bytes stored, qn_trace *trace)
{
    quern_event note = {0};
    for (qn_unwire notes = {stored, false}; qn_trace_next_event(&notes, &note);) {
        if (note.kind == QUERN_EVENT_INPUT && cached->extent_count == 1)
            note.key = quern_text(qn_input_name(&cached->first.input));
        if (note.kind == QUERN_EVENT_INPUT || cached->attempt->runtime->options.census)
            qn_trace_note(trace, note);
    }
}

static quern_status restore(const qn_cached_map *cached, qn_cache_entry *entry, qn_outcome outcome,
                            qn_wire *result, quern_error *err)
{
    QN_SCOPED(qn_wire) side_pieces = {0};
    QN_TRY(restore_objects(cached->attempt, entry, &outcome, &side_pieces, err));
    outcome.object = cached->attempt->spec->object;
    QN_SCOPED(qn_wire) runs = {0};
    qn_unwire stored = {outcome.runs, false};
    for (size_t i = 0; i < outcome.run_count; i++) {
        qn_run run = qn_run_load(&stored);
        run.object = outcome.object;
        qn_run_save(&run, &runs);
    }
    qn_trace trace = {0};
    retell_trace(cached, outcome.trace, &trace);
    outcome.runs = qn_wire_content(&runs);
    outcome.trace = qn_wire_content(&trace.notes);
    outcome.cache_use = QN_CACHE_REUSED;
    outcome.cache_bytes = qn_cache_cost(entry->size);
    bool is_whole = !runs.failed && !trace.notes.failed;
    if (is_whole)
        qn_outcome_save(&outcome, result);
    qn_wire_release(&trace.notes);
    return is_whole ? QUERN_OK : qn_error_oom(err);
}

static bool reuse_entry(const qn_cached_map *cached, qn_digest key, qn_wire *result)
{
    const qn_attempt *attempt = cached->attempt;
    QN_SCOPED(qn_cache_entry) entry = {0};
    QN_SCOPED(qn_wire) head = {0};
    quern_error err;
    if (!qn_cache_entry_open(&entry, cached->content.cache_folder, key) ||
        qn_cache_entry_read(&entry, &head, &err) != QUERN_OK)
        return false;
    qn_unwire in = {qn_wire_content(&head), false};
    qn_reach reach;
    reach.begin = qn_unwire_number(&in);
    reach.end = qn_unwire_number(&in);
    quern_bytes stored_margins = qn_unwire_bytes(&in);
    qn_outcome outcome;
    qn_digest margins;
    if (in.failed || qn_outcome_load(&outcome, in.rest, &err) != QUERN_OK ||
        !begins_right(attempt->spec, &outcome) ||
        digest_margins(cached, reach, &margins, &err) != QUERN_OK ||
        !quern_equal(stored_margins, qn_bytes(&margins, sizeof margins)))
        return false;
    if (restore(cached, &entry, outcome, result, &err) == QUERN_OK)
        return true;
    for (size_t i = 0; i <= attempt->runtime->side_output_count; i++)
        qn_store_delete(attempt->runtime->store, attempt->spec->object + i);
    return false;
}

bool qn_cached_map_reuse(qn_cached_map *cached, qn_wire *result)
{
    qn_attempt *attempt = cached->attempt;
    const qn_task_spec *spec = attempt->spec;
    if (!spec->cache.folder)
        return false;
    cached->content = (qn_content_reader){-1, QN_CONTENT_REST_SECONDS,
                                          &attempt->progress->cancelled, &attempt->progress->beats};
    quern_error unused;
    cached->has_folder = qn_cache_folder_open(&cached->content.cache_folder, spec->cache.folder,
                                              &unused) == QUERN_OK;
    for (qn_unwire split = {spec->split, false}; split.rest.size && !split.failed;) {
        qn_extent extent = qn_extent_load(&split);
        if (cached->extent_count++ == 0)
            cached->first = extent;
    }
    cached->had_rested = inputs_have_rested(cached);
    cached->has_key = cached->has_folder && make_key(cached, &cached->key);
    for (unsigned asked = 0; cached->has_key && asked < QN_ASKED_TASK; asked++)
        if (reuse_entry(cached, key_with_answers(cached, asked), result))
            return true;
    attempt->reach = &cached->reach;
    return false;
}

/* ---- Storing ---- */

/* Else the result of the new content would be kept under the key of the old. */
static bool is_unchanged(const qn_cached_map *cached)
{
    qn_digest key;
    return (cached->had_rested && inputs_have_rested(cached)) ||
           (make_key(cached, &key) && qn_digest_equal(key, cached->key));
}

static uint64_t size_of_object(const qn_outcome *outcome, size_t index, qn_unwire *side_pieces)
{
    return index ? qn_piece_load(side_pieces).size : outcome->piece.size;
}

static quern_status write_entry(const qn_cached_map *cached, quern_bytes head,
                                const qn_outcome *outcome, quern_error *err)
{
    const qn_attempt *attempt = cached->attempt;
    /* The trace of a bundle names files, and only one name can be put right. */
    unsigned asked = attempt->asked | (cached->extent_count > 1 ? QN_ASKED_NAME : 0);
    QN_SCOPED(qn_cache_entry) entry = {0};
    QN_TRY(qn_cache_entry_create(&entry, cached->content.cache_folder,
                                 key_with_answers(cached, asked), err));
    QN_TRY(qn_cache_entry_add(&entry, head, err));
    qn_unwire side_pieces = {outcome->side_pieces, false};
    for (size_t i = 0; i <= attempt->runtime->side_output_count; i++) {
        uint64_t size = size_of_object(outcome, i, &side_pieces);
        if (size == 0)
            continue;
        qn_reader *object = NULL;
        QN_TRY(qn_object_reader(&object, attempt->runtime->store, outcome->object + i, size, err));
        quern_status st = qn_cache_entry_copy_in(&entry, object, size, err);
        qn_reader_close(object);
        QN_TRY(st);
    }
    return qn_cache_entry_commit(&entry, err);
}

void qn_cached_map_store(qn_cached_map *cached, qn_outcome *outcome)
{
    qn_attempt *attempt = cached->attempt;
    if (attempt->spec->cache.folder && !cached->has_folder)
        outcome->cache_use = QN_CACHE_UNREACHABLE;
    qn_digest margins;
    quern_error err;
    if (!cached->has_key || outcome->status != QUERN_OK || attempt->asked & QN_ASKED_TASK ||
        digest_margins(cached, cached->reach, &margins, &err) != QUERN_OK || !is_unchanged(cached))
        return;
    QN_SCOPED(qn_wire) head = {0};
    qn_wire_number(&head, cached->reach.begin);
    qn_wire_number(&head, cached->reach.end);
    qn_wire_bytes(&head, qn_bytes(&margins, sizeof margins));
    qn_outcome_save(outcome, &head);
    uint64_t size = head.size;
    qn_unwire side_pieces = {outcome->side_pieces, false};
    for (size_t i = 0; i <= attempt->runtime->side_output_count; i++)
        size += size_of_object(outcome, i, &side_pieces);
    if (qn_cache_cost(size) > attempt->spec->cache.room_bytes) {
        outcome->cache_use = QN_CACHE_FULL;
    } else if (qn_wire_check(&head, &err) == QUERN_OK &&
               write_entry(cached, qn_wire_content(&head), outcome, &err) == QUERN_OK) {
        outcome->cache_use = QN_CACHE_STORED;
        outcome->cache_bytes = qn_cache_cost(size);
    } else {
        attempt->error = err;
        outcome->cache_use = QN_CACHE_FAILED;
        outcome->message = attempt->error.message;
    }
}

void qn_cached_map_release(qn_cached_map *cached)
{
    if (cached->has_folder)
        close(cached->content.cache_folder);
}

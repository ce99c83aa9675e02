#include "records/splits/planner.h"

#include "base/thread.h"
#include "records/parsers/dataset.h"
#include "store/codec.h"
#include "store/examiner.h"

/* What opening a file is worth in bytes read, which also bounds the files in a bundle. */
#define FILE_COST_BYTES (4 * QN_KIB)
#define MAX_BUNDLE_BYTES (64 * QN_KIB) /* of its description */
#define LEAST_RANGE_BYTES (8 * QN_KIB) /* a block of a table */
enum { USUAL_COMPRESSION = 4 };

typedef struct planner {
    const qn_planning *plan;
    qn_access access;
    qn_window window;
    qn_opening opening;
    qn_wire split;
    uint64_t split_bytes, split_cost;
    qn_object_id next_chunk;
    uint64_t chunk_bytes, file_number;
    size_t last_chunk_bytes; /* a guess at the next, which then gets huge pages from the start */
} planner;

static quern_status add_split(planner *p, qn_planned_split planned, quern_error *err)
{
    QN_TRY(qn_wire_check(&p->split, err));
    planned.split = qn_wire_content(&p->split);
    planned.bytes = p->split_bytes;
    if (!planned.has_chunk)
        QN_TRY(qn_split_digest(&planned.identity, planned.split, err));
    p->split.size = p->split_bytes = p->split_cost = 0;
    return p->plan->add(p->plan->context, &planned, err);
}

static quern_status end_bundle(planner *p, quern_error *err)
{
    return p->split.size || p->split.failed ? add_split(p, (qn_planned_split){0}, err) : QUERN_OK;
}

static quern_status bundle(planner *p, const qn_input *input, quern_error *err)
{
    bool packed = qn_codec_of_name(input->path, NULL) != QN_PLAIN;
    uint64_t bytes = input->stamp.size * (packed ? USUAL_COMPRESSION : 1);
    if (p->split_cost + bytes > p->plan->split_bytes || p->split.size > MAX_BUNDLE_BYTES ||
        p->plan->reading->job->keeps_files_apart || p->plan->most_stable_bytes)
        QN_TRY(end_bundle(p, err));
    qn_extent_save(
        &(qn_extent){.kind = QN_WHOLE_FILE, .input = *input, .file_number = p->file_number},
        &p->split);
    p->split_bytes += bytes;
    p->split_cost += bytes + FILE_COST_BYTES;
    return QUERN_OK;
}

/* Adds `extent` as a split, and turns it into the start of the next. */
static quern_status add_extent(planner *p, qn_extent *extent, qn_planned_split planned,
                               quern_error *err)
{
    extent->file_number = p->file_number;
    qn_extent_save(extent, &p->split);
    p->split_bytes = extent->end - extent->begin;
    planned.continues = extent->continues;
    extent->begin = extent->end;
    extent->begin_is_exact = extent->end_is_exact;
    extent->continues = true;
    extent->head_lines = 0;
    return add_split(p, planned, err);
}

/* Large ranges fold better, and a small last one leaves little to map again when the file grows. */
static uint64_t range_bytes_at(const qn_planning *plan, uint64_t offset)
{
    return qn_max(plan->split_bytes, qn_min(offset / 8, plan->most_stable_bytes));
}

static quern_status cut_stably(planner *p, qn_extent extent, bool guesses, quern_error *err)
{
    for (uint64_t size = extent.input.stamp.size; extent.begin < size;) {
        extent.end = qn_min(size, extent.begin + range_bytes_at(p->plan, extent.begin));
        extent.is_last = extent.end == size;
        QN_TRY(add_extent(p, &extent, (qn_planned_split){.guesses = guesses && extent.continues},
                          err));
    }
    return QUERN_OK;
}

static quern_status cut_evenly(planner *p, qn_extent extent, bool guesses, quern_error *err)
{
    uint64_t size = qn_max(extent.input.stamp.size, extent.begin);
    for (uint64_t left = qn_divide_up(size - extent.begin, p->plan->split_bytes); left; left--) {
        extent.end = extent.begin + (size - extent.begin) / left;
        extent.is_last = left == 1;
        QN_TRY(add_extent(p, &extent, (qn_planned_split){.guesses = guesses && extent.continues},
                          err));
    }
    return QUERN_OK;
}

/* Moves the window past about `bytes` of whole records, at least one; to `out`, if that is not
 * NULL. Stops short at the end of the input, which `*ended` tells, and for an eager plan when a
 * stream pauses. */
static quern_status pass_records(planner *p, qn_parser *parser, uint64_t bytes, qn_writer *out,
                                 qn_hasher *hasher, bool *ended, quern_error *err)
{
    qn_window *window = &p->window;
    for (uint64_t passed = 0;;) {
        quern_bytes records = {window->bytes.data, qn_min(window->bytes.size, bytes - passed)};
        bool is_enough = records.size < window->bytes.size;
        records.size = parser->ops->whole(parser, records);
        if (records.size == 0 && passed == 0 && is_enough)
            records.size = parser->ops->whole(parser, window->bytes);
        *ended = window->at_end && (!is_enough || records.size + passed == 0);
        if (*ended)
            records.size = window->bytes.size;
        if (out && records.size)
            QN_TRY(out->write(out, records, err));
        if (hasher)
            qn_hasher_add(hasher, records);
        qn_window_consume(window, records.size);
        passed += records.size;
        if (*ended || (passed && (is_enough || (p->plan->eager && qn_reader_idle(window->reader)))))
            return QUERN_OK;
        QN_TRY(qn_check_stop(p->plan->stop, err));
        QN_TRY(qn_window_extend(window, parser, p->plan->reading, err));
    }
}

static quern_status cut_by_scan(planner *p, qn_parser *parser, qn_extent extent, quern_error *err)
{
    extent.end_is_exact = true;
    p->window.read_limit = extent.input.stamp.size;
    while (!extent.is_last) {
        quern_status st = pass_records(p, parser, range_bytes_at(p->plan, extent.begin), NULL, NULL,
                                       &extent.is_last, err);
        /* The task that reads the rest meets the same fault, and can name its line. */
        if (st != QUERN_OK && st != QUERN_FAILED && st != QUERN_NO_MEMORY)
            return st;
        extent.is_last |= st != QUERN_OK;
        extent.end = extent.is_last ? extent.input.stamp.size : p->window.offset;
        QN_TRY(add_extent(p, &extent, (qn_planned_split){0}, err));
    }
    return QUERN_OK;
}

/* The rest of a compressed file is taken to unpack like what has been read. */
static uint64_t bytes_to_come(const planner *p, const qn_input *input)
{
    uint64_t used = qn_reader_used_bytes(p->window.reader), size = input->stamp.size;
    if (!used || used > size)
        return 0;
    double decoded = (double)(p->window.offset + p->window.bytes.size);
    return p->window.bytes.size + (uint64_t)(decoded / (double)used * (double)(size - used));
}

static quern_status store_chunk(planner *p, qn_parser *parser, qn_extent *extent, quern_error *err)
{
    qn_object_writer chunk;
    qn_hasher hasher;
    qn_hasher_init(&hasher);
    extent->object = p->next_chunk;
    p->next_chunk += p->plan->chunk_step;
    qn_object_writer_init(&chunk, p->plan->store, extent->object, p->last_chunk_bytes);
    chunk.file_hasher = p->plan->digest_chunks ? NULL : &hasher;
    quern_status st = pass_records(p, parser, p->chunk_bytes, &chunk.writer,
                                   p->plan->digest_chunks ? &hasher : NULL, &extent->is_last, err);
    if (st == QUERN_OK)
        st = qn_object_writer_finish(&chunk, err);
    qn_object_writer_release(&chunk);
    QN_TRY(st);
    p->last_chunk_bytes = extent->is_last ? 0 : chunk.size;
    extent->end = p->window.offset;
    extent->checksum = qn_hasher_result(&hasher);
    if (chunk.size >= p->chunk_bytes / 2)
        p->chunk_bytes = qn_min(p->chunk_bytes * 2, p->plan->chunk_bytes);

    const uint64_t facts[] = {extent->input.index, extent->begin, extent->end, extent->is_last,
                              extent->checksum};
    qn_digest identity = qn_digest_add((qn_digest){0}, qn_bytes(facts, sizeof facts));
    qn_planned_split planned = {.identity = qn_digest_add(identity, extent->layout),
                                .has_chunk = true,
                                .chunk = extent->object,
                                .bytes_to_come = bytes_to_come(p, &extent->input)};
    return add_extent(p, extent, planned, err);
}

/* A file whose format says where it is cut. */
typedef struct requested_file {
    planner *planner;
    qn_extent extent;
} requested_file;

static quern_status add_requested(void *context, uint64_t end, quern_bytes request,
                                  quern_error *err)
{
    requested_file *file = context;
    file->extent.end = end;
    file->extent.request = request;
    file->extent.is_last = end == file->extent.input.stamp.size;
    return add_extent(file->planner, &file->extent, (qn_planned_split){0}, err);
}

static quern_status cut_by_format(planner *p, const qn_input *input, qn_parser *parser,
                                  quern_error *err)
{
    QN_TRY(end_bundle(p, err));
    requested_file file = {p,
                           {QN_FILE_RANGE, *input, .layout = qn_wire_content(&p->opening.layout),
                            .begin_is_exact = true, .end_is_exact = true}};
    return parser->file_ops->cut_file(parser, (qn_input_file){&p->access, input},
                                      range_bytes_at(p->plan, input->stamp.size),
                                      &(qn_range_list){add_requested, &file}, err);
}

static quern_status cut_opened(planner *p, const qn_input *input, qn_parser *parser,
                               quern_error *err)
{
    if (parser->file_ops)
        return cut_by_format(p, input, parser, err);
    bool streams = input->is_stream || !p->opening.is_plain;
    if (!input->is_stream && (parser->seeking == QN_SEEK_NEVER ||
                              (streams && input->stamp.size < p->plan->least_streamed_bytes)))
        return bundle(p, input, err);
    QN_TRY(end_bundle(p, err));
    qn_extent extent = {.kind = streams ? QN_STREAM_CHUNK : QN_FILE_RANGE,
                        .input = *input,
                        .begin = p->window.offset,
                        .layout = qn_wire_content(&p->opening.layout),
                        .head_lines = p->opening.head_lines,
                        .begin_is_exact = true};
    while (streams && !extent.is_last)
        QN_TRY(store_chunk(p, parser, &extent, err));
    if (streams)
        return QUERN_OK;
    bool guesses = parser->seeking == QN_SEEK_GUESSES;
    if (parser->seeking == QN_SEEK_BY_SCAN ||
        (guesses && (!p->plan->reading->job->pure || p->plan->reading->options->attempts == 1)))
        return cut_by_scan(p, parser, extent, err);
    return (p->plan->most_stable_bytes ? cut_stably : cut_evenly)(p, extent, guesses, err);
}

static quern_status cut(planner *p, const qn_input *input, quern_error *err)
{
    const qn_planning *plan = p->plan;
    qn_parser *parser = NULL;
    quern_status st = qn_survey_open(plan->survey, plan->reading, input, &p->access, &p->opening,
                                     &p->window, err);
    if (st == QUERN_OK && !input->is_stream && !p->opening.is_plain &&
        input->stamp.size >= plan->least_streamed_bytes)
        st = qn_window_require(&p->window, 1, err); /* a decoder takes its memory now */
    if (st == QUERN_OK)
        st = qn_parser_open(&parser, plan->reading, qn_wire_content(&p->opening.layout),
                            plan->budget, err);
    if (st == QUERN_OK)
        st = cut_opened(p, input, parser, err);
    else if (st == QUERN_NO_MEMORY && !input->is_stream)
        st = bundle(p, input, err); /* a task can be given more */
    qn_parser_close(parser);
    qn_window_reset(&p->window, NULL, 0);
    return qn_error_wrap(err, st, "%s", qn_input_name(input));
}

static quern_status cut_into_ranges(planner *p, const qn_input *input, quern_error *err)
{
    const qn_planning *plan = p->plan;
    uint64_t size = input->stamp.size;
    uint64_t range_bytes = plan->table_split_bytes ? plan->table_split_bytes : plan->split_bytes;
    qn_extent extent = {QN_TABLE_RANGE, *input, .layout = qn_wire_content(&p->opening.layout)};
    QN_SCOPED(qn_wire) request = {0};
    for (uint64_t left = qn_divide_up(size, qn_max(range_bytes, LEAST_RANGE_BYTES)); left; left--) {
        extent.end = extent.begin + (size - extent.begin) / left;
        extent.is_last = left == 1;
        request.size = 0;
        QN_TRY(input->rows->ops->request_range(input->rows, plan->reading, extent.begin, extent.end,
                                               &request, err));
        extent.request = qn_wire_content(&request);
        QN_TRY(add_extent(p, &extent, (qn_planned_split){0}, err));
    }
    return QUERN_OK;
}

static quern_status open_rows(planner *p, const qn_input *input, quern_error *err)
{
    qn_reader *reader = NULL;
    p->opening.layout.size = p->opening.head_lines = 0;
    QN_TRY(qn_row_source_layout(input->rows, &p->opening.layout, err));
    if (input->is_stream)
        QN_TRY(input->rows->ops->open(input->rows, p->plan->reading, p->plan->stop, &reader, err));
    qn_window_reset(&p->window, reader, 0);
    return QUERN_OK;
}

/* A dataset's pieces are not cut, but small ones are read together. */
static quern_status bundle_pieces(planner *p, const qn_input *input, quern_error *err)
{
    const qn_stored_rows *rows = input->rows->stored;
    qn_extent extent = {QN_STORED_PIECE, *input, .is_last = true,
                        .layout = qn_wire_content(&input->rows->description)};
    for (size_t i = 0; i < rows->count; i++) {
        const qn_stored_piece *piece = &rows->pieces[i];
        if (p->split_bytes + piece->size > p->plan->split_bytes || p->split.size > MAX_BUNDLE_BYTES)
            QN_TRY(end_bundle(p, err));
        extent.begin = extent.end;
        extent.end += piece->size;
        extent.object = piece->object;
        extent.checksum = piece->checksum;
        qn_extent_save(&extent, &p->split);
        p->split_bytes += piece->size;
    }
    return end_bundle(p, err);
}

static quern_status cut_rows(planner *p, const qn_input *input, quern_error *err)
{
    qn_parser *parser = NULL;
    QN_TRY(end_bundle(p, err));
    if (input->rows->stored)
        return bundle_pieces(p, input, err);
    quern_status st = open_rows(p, input, err);
    if (st == QUERN_OK)
        st = qn_parser_open(&parser, p->plan->reading, qn_wire_content(&p->opening.layout),
                            p->plan->budget, err);
    if (st == QUERN_OK)
        st = input->is_stream ? cut_opened(p, input, parser, err) : cut_into_ranges(p, input, err);
    qn_parser_close(parser);
    qn_window_reset(&p->window, NULL, 0);
    return qn_error_wrap(err, st, "%s", input->path);
}

static quern_status plan_files(planner *p, const qn_listing *listing, quern_error *err)
{
    const qn_planning *plan = p->plan;
    for (size_t i = 0; i < listing->count; i++) {
        const qn_input *input = &listing->inputs[i];
        const qn_listing *members;
        bool is_small = !input->is_stream && input->stamp.size <= plan->split_bytes &&
                        input->stamp.size < plan->least_streamed_bytes;
        p->file_number += plan->reading->wants_random;
        if (input->is_stream) /* what is planned need not wait for it */
            QN_TRY(end_bundle(p, err));
        QN_TRY(qn_examine_stream(input, &p->access, plan->budget, &members, err));
        QN_TRY(members       ? plan_files(p, members, err)
               : input->rows ? cut_rows(p, input, err)
               : is_small    ? bundle(p, input, err)
                             : cut(p, input, err));
    }
    return end_bundle(p, err);
}

static quern_status plan_source(planner *p, const quern_source *source, quern_error *err)
{
    for (size_t i = 0; i < source->split_count; i++) {
        qn_extent extent = {
            QN_SOURCE_SPLIT, {.path = "the job's source"}, .begin = i, .end = i + 1};
        p->split_bytes = 1;
        if (source->describe)
            extent.input.path = source->describe(i, &p->split_bytes, source->context);
        qn_extent_save(&extent, &p->split);
        QN_TRY(add_split(p, (qn_planned_split){0}, err));
    }
    return QUERN_OK;
}

static quern_status plan_records(planner *p, const quern_bytes *records, size_t count,
                                 quern_error *err)
{
    qn_extent extent = {QN_RECORD_RANGE, .input = {.path = "records"}};
    while (extent.end < count) {
        qn_planned_split planned = {0};
        for (; extent.end < count && p->split_bytes < p->plan->split_bytes; extent.end++) {
            p->split_bytes += records[extent.end].size + 1;
            if (p->plan->digest_chunks)
                planned.identity = qn_digest_add(planned.identity, records[extent.end]);
        }
        extent.head_lines = extent.begin;
        qn_extent_save(&extent, &p->split);
        QN_TRY(add_split(p, planned, err));
        extent.begin = extent.end;
    }
    return QUERN_OK;
}

quern_status qn_plan_splits(const qn_planning *planning, quern_error *err)
{
    const quern_options *options = planning->reading->options;
    const quern_source *source = planning->reading->job->source;
    planner p = {planning,
                 {planning->reading->options, .stop = planning->stop},
                 .window = {.memory = {.budget = planning->budget}},
                 .next_chunk = planning->first_chunk,
                 .chunk_bytes = planning->first_chunk_bytes};
    quern_status st = source ? plan_source(&p, source, err)
                      : options->records
                          ? plan_records(&p, options->records, options->record_count, err)
                          : plan_files(&p, planning->listing, err);
    qn_window_release(&p.window);
    qn_access_release(&p.access);
    qn_wire_release(&p.opening.layout);
    qn_wire_release(&p.split);
    return st;
}

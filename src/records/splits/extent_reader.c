/* A record belongs to the extent in which it starts. So a range of a file first looks for its first
 * record, and reads on past its end to finish its last. */
#include "records/describe/describe.h"
#include "records/folders.h"
#include "records/splits/split.h"

static quern_status parse_until(qn_extent_reader *reader, qn_parser *parser, uint64_t stop,
                                quern_error *err)
{
    qn_window *window = &reader->window;
    reader->begin = reader->end = window->offset;
    window->read_hint = stop;
    while (window->offset < stop) {
        QN_TRY(parser->ops->parse(parser, window, stop, reader->feed, err));
        atomic_fetch_add_explicit(reader->done_bytes, window->offset - reader->end,
                                  memory_order_relaxed);
        reader->end = window->offset;
        if (window->at_end || window->offset >= stop || !qn_feed_is_open(reader->feed))
            break;
        QN_TRY(qn_window_extend(window, parser, reader->reading, err));
    }
    return qn_reader_verify(window->reader, err);
}

static quern_status open_file_at(qn_extent_reader *reader, const qn_extent *extent, uint64_t offset,
                                 quern_error *err)
{
    qn_reader *file = NULL;
    QN_TRY(qn_access_open(&reader->access, &file, &extent->input,
                          (qn_stretch){offset, .expected_end = extent->end}, err));
    qn_window_reset(&reader->window, file, offset);
    return QUERN_OK;
}

static quern_status find_start(qn_extent_reader *reader, qn_parser *parser, const qn_extent *extent,
                               uint64_t from, uint64_t give_up, quern_error *err)
{
    qn_window *window = &reader->window;
    QN_TRY(open_file_at(reader, extent, from - qn_min(from, parser->look_behind), err));
    window->read_hint = from;
    return parser->ops->find_start(parser, window, from, give_up, err);
}

static quern_status read_range(qn_extent_reader *reader, qn_parser *parser, const qn_extent *extent,
                               quern_error *err)
{
    qn_window *window = &reader->window;
    uint64_t stop = extent->is_last && parser->checks_end ? UINT64_MAX : extent->end;
    bool may_cut = parser->may_cut && !extent->is_last;
    if (may_cut && !extent->end_is_exact) {
        uint64_t give_up = stop + reader->reading->max_record_bytes + QN_WINDOW_BYTES;
        QN_TRY(find_start(reader, parser, extent, stop, give_up, err));
        stop = window->offset;
    }
    if (extent->begin_is_exact)
        QN_TRY(open_file_at(reader, extent, extent->begin, err));
    else
        QN_TRY(find_start(reader, parser, extent, extent->begin, stop, err));
    if (may_cut && window->offset < stop) {
        window->read_limit = stop;
        window->bytes.size = qn_min(window->bytes.size, stop - window->offset);
    }
    return parse_until(reader, parser, stop, err);
}

static quern_status read_chunk(qn_extent_reader *reader, qn_parser *parser, const qn_extent *extent,
                               quern_error *err)
{
    qn_reader *object = NULL;
    QN_TRY(
        qn_object_reader(&object, reader->store, extent->object, extent->end - extent->begin, err));
    qn_window_reset(&reader->window, object, extent->begin);
    reader->window.is_part = !extent->is_last;
    return parse_until(reader, parser, extent->is_last ? UINT64_MAX : extent->end, err);
}

/* Rows have no offsets in a table, so each range counts from a place far from the others'. */
static quern_status read_table_range(qn_extent_reader *reader, qn_parser *parser,
                                     const qn_extent *extent, quern_error *err)
{
    enum { SPREAD = 1024 };
    qn_reader *rows = NULL;
    QN_TRY(reader->open_table_range(&rows, extent->request, reader->reading, reader->access.stop,
                                    err));
    qn_window_reset(&reader->window, rows, extent->begin * SPREAD);
    quern_status st = parse_until(reader, parser, UINT64_MAX, err);
    reader->begin = extent->begin;
    reader->end = extent->end;
    return st;
}

static quern_status open_whole(qn_extent_reader *reader, const qn_extent *extent, quern_error *err)
{
    qn_reader *whole = NULL;
    if (extent->kind == QN_WHOLE_FILE)
        QN_TRY(qn_access_open(&reader->access, &whole, &extent->input,
                              (qn_stretch){0, .expected_end = UINT64_MAX}, err));
    else
        QN_TRY(qn_object_reader(&whole, reader->store, extent->object, extent->end, err));
    QN_TRY(qn_describe_input(&reader->opening, &reader->window, whole,
                             (qn_input_file){&reader->access, &extent->input}, reader->reading,
                             err));
    reader->feed->line = reader->opening.head_lines;
    return QUERN_OK;
}

static quern_status read_whole(qn_extent_reader *reader, qn_parser *parser, const qn_extent *extent,
                               quern_error *err)
{
    bool may_have_grown = extent->kind == QN_WHOLE_FILE && reader->opening.is_plain &&
                          parser->seeking != QN_SEEK_NEVER && !parser->checks_end;
    return parse_until(reader, parser, may_have_grown ? extent->input.stamp.size : UINT64_MAX, err);
}

static quern_status read_by_request(qn_extent_reader *reader, qn_parser *parser,
                                    const qn_extent *extent, quern_error *err)
{
    reader->begin = extent->begin;
    reader->end = extent->end;
    return parser->file_ops->read_file(parser, (qn_input_file){&reader->access, &extent->input},
                                       extent->kind == QN_WHOLE_FILE ? NULL : &extent->request,
                                       reader->feed, reader->done_bytes, err);
}

/* A file's own column wins over its folder's, so only its layout can tell. */
static bool is_skipped(const qn_extent_reader *reader, const qn_extent *extent, quern_bytes layout)
{
    if (!reader->skips_folders || qn_folders_of(&extent->input).size == 0)
        return false;
    QN_SCOPED(qn_description) file = {0};
    quern_error unused; /* the parser meets it again */
    return qn_description_load(&file, &(qn_unwire){layout, false}, &unused) == QUERN_OK &&
           reader->skips_folders(reader->feed->context, &file);
}

/* A file that cannot be described has no columns of its own. */
static bool is_skipped_unread(const qn_extent_reader *reader, const qn_extent *extent)
{
    QN_SCOPED(qn_wire) layout = {0};
    qn_description_save(&(qn_description){extent->input.index, &qn_text_format,
                                          .folders = qn_folders_of(&extent->input)},
                        &layout);
    return is_skipped(reader, extent, qn_wire_content(&layout));
}

quern_status qn_extent_read(qn_extent_reader *reader, const qn_extent *extent, quern_error *err)
{
    bool is_whole = extent->kind == QN_WHOLE_FILE || extent->kind == QN_WHOLE_OBJECT;
    reader->window.memory.budget = reader->budget;
    reader->feed->line = extent->head_lines;
    qn_parser *parser = NULL;
    quern_status st = is_whole ? open_whole(reader, extent, err) : QUERN_OK;
    quern_bytes layout = is_whole ? qn_wire_content(&reader->opening.layout) : extent->layout;
    if (st == QUERN_OK ? is_skipped(reader, extent, layout)
                       : st == QUERN_FAILED && is_skipped_unread(reader, extent)) {
        reader->begin = extent->begin;
        reader->end = extent->end;
        qn_feed_count(reader->feed, "quern.files_in_skipped_folders", !extent->continues);
        qn_window_reset(&reader->window, NULL, 0);
        return QUERN_OK;
    }
    if (st == QUERN_OK)
        st = qn_parser_open(&parser, reader->reading, layout, reader->budget, err);
    if (st == QUERN_OK)
        st = parser->file_ops                 ? read_by_request(reader, parser, extent, err)
             : is_whole                       ? read_whole(reader, parser, extent, err)
             : extent->kind == QN_TABLE_RANGE ? read_table_range(reader, parser, extent, err)
             : extent->kind == QN_FILE_RANGE  ? read_range(reader, parser, extent, err)
                                              : read_chunk(reader, parser, extent, err);
    qn_parser_close(parser);
    reader->feed->binding = NULL; /* it was the parser's */
    qn_window_reset(&reader->window, NULL, 0);
    return qn_error_wrap(err, st, "%s", qn_input_name(&extent->input));
}

void qn_extent_reader_release(qn_extent_reader *reader)
{
    qn_window_release(&reader->window);
    qn_access_release(&reader->access);
    qn_wire_release(&reader->opening.layout);
}

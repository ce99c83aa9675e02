/* Cells packed into a key or a value.
 *
 * A cell is its size and type in one packed number, and then its bytes. Neighbouring cells of CSV
 * or TSV that need no quotes may instead be one *span*, which holds their text as it was written.
 * A span is copied from the input to the output whole, without a look at each cell. Where
 * the output is a dataset, a span holds its cells in the form in which those are stored. */
#include "base/pair.h"
#include "base/scan.h"
#include "records/binding.h"
#include "records/formats.h"
#include "records/parsers/dataset.h"
#include "shuffle/cursor.h"
#include "task/api/task.h"

enum { TYPE_BITS = 3, SPAN = (1 << TYPE_BITS) - 1 };
/* A span's bytes are the separator, the number of cells and the text. */
enum { SPAN_SEPARATOR, SPAN_CELLS, SPAN_TEXT };
/* In place of the separator of a span of stored cells. */
#define STORED '\n'
enum { MAX_SPAN_CELLS = UINT8_MAX, MAX_SPAN_BYTES = 4096, WIDE_HEAD_BYTES = 3 };

/* Returns where the item's `size` bytes go, or NULL if the task has failed. */
static inline char *add_item(quern_task *task, quern_buffer *packed, unsigned type, size_t size)
{
    size_t most_bytes = QN_PACKED_BYTES + size;
    if (most_bytes > packed->capacity - packed->size && !quern_reserve(task, packed, most_bytes))
        return NULL;
    char *at = qn_pack(packed->data + packed->size, (int64_t)(size << TYPE_BITS | type));
    packed->size = (size_t)(at - packed->data) + size;
    return at;
}

static inline qn_pair take_item(quern_bytes *packed)
{
    int64_t head;
    const char *at = qn_unpack(packed->data, &head);
    qn_pair item = {.type = (uint64_t)head % (1U << TYPE_BITS),
                    .value = {at, (size_t)head >> TYPE_BITS}};
    *packed = qn_skip(*packed, (size_t)(at - packed->data) + item.value.size);
    return item;
}

/* ---- Packing ---- */

bool quern_pack_cells(quern_task *task, quern_buffer *packed, const quern_value *cells,
                      size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char room[QN_PACKED_BYTES];
        quern_bytes bytes = qn_value_pack(&cells[i], room);
        char *at = add_item(task, packed, cells[i].type, bytes.size);
        if (!at)
            return false;
        qn_put(at, bytes);
    }
    return true;
}

static bool writes_spans(const qn_row_style *style)
{
    return (style->format == &qn_csv_rows || style->format == &qn_tsv_rows) &&
           style->separator.size == 1;
}

/* Reads up to 15 bytes past the end, where a window has slack. */
static bool has_quote_or_line_break(quern_bytes text)
{
    for (size_t at = 0; at < text.size; at += sizeof(qn_lane)) {
        qn_lane lane = qn_read_lane(text.data + at);
        unsigned found = qn_lane_bits((lane == '"') | (lane == '\r') | (lane == '\n'));
        if (found)
            return at + (size_t)__builtin_ctz(found) < text.size;
    }
    return false;
}

/* Whether the output would write each cell of map's record just as the record has it. */
static bool is_as_output(const quern_task *task, const qn_feed *feed)
{
    const qn_row_style *style = qn_output_style(task);
    qn_binding *binding = feed ? feed->binding : NULL;
    if (!binding || !binding->is_like_schema)
        return false;
    if (binding->written_as != style && writes_spans(style) && !style->quotes_empty &&
        binding->description.dialect.separator.size == 1 &&
        qn_row_style_matches(style, &binding->description))
        binding->written_as = style;
    return binding->written_as == style && feed->record.size <= MAX_SPAN_BYTES &&
           (binding->is_bare || !has_quote_or_line_break(feed->record));
}

static bool lies_in(quern_bytes record, const char *at)
{
    return (uintptr_t)at - (uintptr_t)record.data <= record.size;
}

/* A span's head is a packed number (see qn_pack) of fixed width: these bits, and then its size. */
enum { SPAN_MARK_BITS = 7, SPAN_MARK = SPAN << 4 | (WIDE_HEAD_BYTES - 1) };

static void end_span(quern_buffer *packed, const char *end, char separator, size_t count)
{
    char *head = packed->data + packed->size, *span = head + WIDE_HEAD_BYTES;
    qn_store32(head, (uint32_t)(end - span) << SPAN_MARK_BITS | SPAN_MARK);
    span[SPAN_SEPARATOR] = separator;
    span[SPAN_CELLS] = (char)count;
    packed->size = (size_t)(end - packed->data);
}

/* For cells that were not read from text, but will be written so. Returns false, having packed
 * nothing, unless each is short and needs no quotes. */
static bool pack_as_text(quern_task *task, quern_buffer *packed, const quern_value *cells,
                         size_t count, char separator)
{
    enum { MAX_CELL_BYTES = 32 };
    size_t most_bytes = WIDE_HEAD_BYTES + SPAN_TEXT + count * (MAX_CELL_BYTES + 1);
    if (most_bytes > MAX_SPAN_BYTES ||
        (most_bytes > packed->capacity - packed->size && !quern_reserve(task, packed, most_bytes)))
        return false;
    char *at = packed->data + packed->size + WIDE_HEAD_BYTES + SPAN_TEXT;
    for (size_t i = 0; i < count; i++) {
        quern_bytes text = cells[i].bytes;
        if (text.size - 1 >= MAX_CELL_BYTES || *text.data == ' ')
            return false;
        for (size_t done = 0; done < text.size; done += 16) {
            size_t size = qn_min(text.size - done, 16);
            qn_head head = qn_head_of(text.data + done, size);
            if (qn_head_specials(head, separator, ' ' - 1) & ((1U << size) - 1))
                return false;
            qn_store64(at + done, head.low);
            qn_store64(at + done + 8, head.high);
        }
        at += text.size;
        *at++ = separator;
    }
    end_span(packed, at - 1, separator, count);
    return true;
}

static bool pack_as_stored(quern_task *task, quern_buffer *packed, const quern_value *cells,
                           size_t count)
{
    size_t most_bytes = SPAN_TEXT;
    for (size_t i = 0; i < count; i++)
        most_bytes += qn_stored_cell_room(&cells[i]);
    if (most_bytes > MAX_SPAN_BYTES)
        return quern_pack_cells(task, packed, cells, count);
    most_bytes += WIDE_HEAD_BYTES;
    if (most_bytes > packed->capacity - packed->size && !quern_reserve(task, packed, most_bytes))
        return false;
    char *at = packed->data + packed->size + WIDE_HEAD_BYTES + SPAN_TEXT;
    for (size_t i = 0; i < count; i++)
        at = qn_put_stored_cell(at, &cells[i]);
    end_span(packed, at, STORED, count);
    return true;
}

static QN_NOINLINE bool pack_each_cell(quern_task *task, quern_buffer *packed, size_t first,
                                       size_t count)
{
    const qn_feed *feed = task->attempt->feed;
    const qn_row_style *style = qn_output_style(task);
    const quern_value *cells = quern_record_cells(task);
    if (!cells)
        return false;
    if (count && count <= MAX_SPAN_CELLS && style->format == &qn_dataset_rows)
        return pack_as_stored(task, packed, cells + first, count);
    return (count && feed->vectors && writes_spans(style) &&
            pack_as_text(task, packed, cells + first, count, *style->separator.bytes)) ||
           quern_pack_cells(task, packed, cells + first, count);
}

static QN_HOT bool pack_record(quern_task *task, quern_buffer *packed, size_t first, size_t count)
{
    const qn_feed *feed = task->attempt->feed;
    /* A short row's last cells are not in its text. */
    if (count == 0 || count > MAX_SPAN_CELLS || !is_as_output(task, feed) ||
        !lies_in(feed->record, feed->binding->row[first + count - 1].bytes.data))
        return pack_each_cell(task, packed, first, count);
    const char *start = feed->binding->row[first].bytes.data;
    quern_bytes last = feed->binding->row[first + count - 1].bytes;
    size_t size = (size_t)(last.data + last.size - start);
    size_t most_bytes = WIDE_HEAD_BYTES + SPAN_TEXT + size;
    if (most_bytes > packed->capacity - packed->size && !quern_reserve(task, packed, most_bytes))
        return false;
    char *at = packed->data + packed->size + WIDE_HEAD_BYTES + SPAN_TEXT;
    end_span(packed, qn_put_inline(at, qn_bytes(start, size)),
             *feed->binding->description.dialect.separator.bytes, count);
    return true;
}

bool quern_pack_record(quern_task *task, quern_buffer *packed, size_t first, size_t count)
{
    return pack_record(task, packed, first, count);
}

/* ---- Unpacking ---- */

static size_t cut_span(quern_bytes span, quern_value *cells, size_t room)
{
    size_t count = qn_min((unsigned char)span.data[SPAN_CELLS], room);
    const char *at = span.data + SPAN_TEXT, *end = span.data + span.size;
    if (span.data[SPAN_SEPARATOR] == STORED) {
        for (size_t i = 0; i < count; i++)
            at = qn_take_stored_cell(at, &cells[i]);
        return count;
    }
    for (size_t i = 0; i < count; i++, at++) {
        const char *start = at;
        while (at < end && *at != span.data[SPAN_SEPARATOR])
            at++;
        cells[i] = (quern_value){QUERN_BYTES, {{start, (size_t)(at - start)}}};
    }
    return count;
}

/* Returns how many cells it found. */
static size_t take_cells(quern_bytes *packed, quern_value *cells, size_t room)
{
    size_t count = 0;
    while (count < room && packed->size) {
        qn_pair item = take_item(packed);
        if (item.type == SPAN)
            count += cut_span(item.value, cells + count, room - count);
        else if (item.type == QUERN_NULL)
            cells[count++] = QN_NULL_CELL;
        else
            qn_value_unpack(&item, &cells[count++]);
    }
    return count;
}

quern_bytes quern_unpack_cells(quern_bytes packed, quern_value *cells, size_t count)
{
    for (size_t i = take_cells(&packed, cells, count); i < count; i++)
        cells[i] = QN_NULL_CELL;
    return packed;
}

/* ---- Emitting ---- */

/* Copies spans to `at`, each of text with a separator after it, until no `*cells_left` are wanted.
 * Returns the end, or NULL if something else than spans must be written. */
QN_INLINE char *put_spans(char *at, quern_bytes packed, char separator, size_t *cells_left)
{
    while (packed.size && *cells_left) {
        uint32_t head = qn_load32(packed.data) & ((1U << 8 * WIDE_HEAD_BYTES) - 1);
        const quern_bytes span = {packed.data + WIDE_HEAD_BYTES, head >> SPAN_MARK_BITS};
        if (head % (1U << SPAN_MARK_BITS) != SPAN_MARK || span.data[SPAN_SEPARATOR] != separator ||
            (unsigned char)span.data[SPAN_CELLS] > *cells_left)
            return NULL;
        *cells_left -= (unsigned char)span.data[SPAN_CELLS];
        packed = qn_skip(packed, WIDE_HEAD_BYTES + span.size);
        at = qn_put_wide(at, qn_skip(span, SPAN_TEXT));
        if (separator != STORED)
            *at++ = separator;
    }
    return at;
}

/* Returns false, having written nothing, if the row must go cell by cell. */
static bool write_spans(qn_rows *rows, quern_bytes front, quern_bytes back)
{
    char separator = *rows->style->separator.bytes;
    size_t cells_left = rows->style->column_count;
    size_t most_bytes = front.size + back.size + cells_left;
    if (!writes_spans(rows->style) || cells_left == 0 || most_bytes > 4 * MAX_SPAN_BYTES ||
        !qn_rows_room(rows, most_bytes))
        return false;
    char *at = put_spans(rows->at, front, separator, &cells_left);
    if (!at || !(at = put_spans(at, back, separator, &cells_left)))
        return false;
    for (; cells_left; cells_left--)
        *at++ = separator;
    /* A row that is all blank needs quotes. */
    if ((unsigned char)*rows->at <= ' ' || *rows->at == separator)
        return false;
    rows->at = at - 1;
    qn_rows_end_line(rows);
    return true;
}

/* The same for a dataset. */
static bool store_spans(qn_rows *rows, quern_bytes front, quern_bytes back)
{
    size_t cells_left = rows->style->column_count;
    size_t most_bytes = QN_STORED_ROW_HEAD_BYTES + front.size + back.size + cells_left;
    if (most_bytes > 4 * MAX_SPAN_BYTES || !qn_rows_room(rows, most_bytes))
        return false;
    char *first = rows->at + QN_STORED_ROW_HEAD_BYTES;
    char *at = put_spans(first, front, STORED, &cells_left);
    if (!at || !(at = put_spans(at, back, STORED, &cells_left)))
        return false;
    for (; cells_left; cells_left--)
        *at++ = QUERN_NULL;
    qn_store32(rows->at, (uint32_t)(at - first));
    rows->at = at;
    return true;
}

static inline bool emit_spans(quern_task *task, quern_bytes front, quern_bytes back)
{
    if (task->rows->style->format != &qn_dataset_rows)
        return write_spans(task->rows, front, back);
    return !task->attempt->runtime->limits.keeping.unread_columns &&
           store_spans(task->rows, front, back);
}

static QN_NOINLINE void emit_cell_by_cell(quern_task *task, quern_bytes front, quern_bytes back)
{
    size_t count = task->rows ? task->rows->style->column_count : 0;
    if (!task->cells && !(task->cells = quern_alloc(task, (count + 1) * sizeof *task->cells)))
        return;
    size_t in_front = take_cells(&front, task->cells, count);
    quern_unpack_cells(back, task->cells + in_front, count - in_front);
    quern_emit_row(task, task->cells, count);
}

static QN_HOT void emit_packed(quern_task *task, quern_bytes front, quern_bytes back)
{
    if (QN_LIKELY(task->rows && !task->is_traced && emit_spans(task, front, back)))
        task->row_count++;
    else
        emit_cell_by_cell(task, front, back);
}

void quern_emit_packed(quern_task *task, quern_bytes front, quern_bytes back)
{
    emit_packed(task, front, back);
}

#include "records/results/rows.h"

#include "base/number.h"
#include "base/scan.h"
#include "records/parsers/pair_file.h"

#define BUFFER_BYTES (128 * QN_KIB)

void qn_rows_init(qn_rows *rows, const qn_row_style *style, qn_writer *out, qn_budget *budget,
                  quern_status *status, quern_error *err)
{
    *rows = (qn_rows){.style = style,
                      .out = out,
                      .buffer = {.budget = budget},
                      .scratch = {.budget = budget},
                      .err = err};
    rows->status = status;
}

void qn_rows_begin(qn_rows *rows)
{
    if (rows->style->format->begin)
        rows->style->format->begin(rows);
}

void qn_rows_end(qn_rows *rows)
{
    if (rows->style->format->end)
        rows->style->format->end(rows);
}

static void pass_on(qn_rows *rows, quern_bytes bytes)
{
    rows->has_written |= bytes.size != 0;
    if (*rows->status == QUERN_OK && bytes.size)
        *rows->status = rows->out->write(rows->out, bytes, rows->err);
}

void qn_rows_flush(qn_rows *rows)
{
    pass_on(rows, qn_rows_held(rows));
    rows->at = rows->start = rows->buffer.data;
    rows->end = rows->at ? rows->at + rows->buffer.capacity : NULL;
}

void qn_rows_release(qn_rows *rows)
{
    qn_region_release(&rows->buffer);
    qn_region_release(&rows->scratch);
    if (rows->own)
        rows->free_own(rows->own);
    rows->own = NULL;
}

quern_status qn_write_edge(const qn_row_style *style, void (*edge)(qn_rows *), qn_writer *out,
                           quern_error *err)
{
    quern_status st = QUERN_OK;
    qn_rows rows;
    qn_rows_init(&rows, style, out, NULL, &st, err);
    edge(&rows);
    qn_rows_flush(&rows);
    qn_rows_release(&rows);
    return st;
}

bool qn_rows_make_room(qn_rows *rows, size_t size)
{
    qn_rows_flush(rows);
    size = qn_max(size + 1, BUFFER_BYTES);
    char *lent = rows->object ? qn_object_writer_lend(rows->object, size) : NULL;
    if (*rows->status == QUERN_OK && !lent)
        *rows->status = qn_region_reserve(&rows->buffer, size, rows->err);
    if (*rows->status != QUERN_OK)
        return false;
    rows->at = rows->start = lent ? lent : rows->buffer.data;
    rows->end = rows->at + (lent ? size : rows->buffer.capacity);
    return true;
}

void qn_rows_put(qn_rows *rows, quern_bytes bytes)
{
    if (bytes.size >= BUFFER_BYTES / 2) {
        qn_rows_flush(rows);
        pass_on(rows, bytes);
    } else if (qn_rows_room(rows, bytes.size)) {
        rows->at = qn_put(rows->at, bytes);
    }
}

void qn_rows_fail(qn_rows *rows, const char *format, ...)
{
    if (*rows->status != QUERN_OK)
        return;
    va_list arguments;
    va_start(arguments, format);
    qn_error_vformat(rows->err, format, arguments);
    va_end(arguments);
    *rows->status = QUERN_FAILED;
}

enum { MAX_SHORT_BYTES = 256 };

/* Writes pairs of short text and an integer or nothing while they have room, and counts them. */
static QN_HOT size_t put_simple_pairs(qn_rows *rows, const quern_value *cells, size_t row_count)
{
    const char terminator = *rows->style->terminator.data;
    char *at = rows->at, *last = rows->end - MAX_SHORT_BYTES - QN_NUMBER_TEXT_BYTES;
    size_t row = 0;
    for (; row < row_count && at < last; row++, cells += 2) {
        bool has_number = cells[1].type == QUERN_INT;
        if (cells[0].type != QUERN_BYTES || cells[0].bytes.size > MAX_SHORT_BYTES ||
            !(has_number || cells[1].type == QUERN_NULL))
            break;
        at = qn_put_inline(at, cells[0].bytes);
        if (has_number) {
            *at = '\t';
            at = qn_format_int_inline(at + 1, cells[1].integer);
        }
        *at++ = terminator;
    }
    rows->at = at;
    return row;
}

static inline void put_cell(qn_rows *rows, const quern_value *cell)
{
    if (cell->type == QUERN_INT)
        rows->at = qn_format_int(rows->at, cell->integer);
    else if (cell->type == QUERN_DOUBLE)
        rows->at = qn_format_double(rows->at, cell->real);
    else if (cell->bytes.size <= MAX_SHORT_BYTES)
        rows->at = qn_put_inline(rows->at, cell->bytes);
    else
        qn_rows_put(rows, cell->bytes);
}

/* Cells as they are, with tabs between. A pair without a value is its key alone. */
static void write_text(qn_rows *rows, const quern_value *cells, size_t count)
{
    count -= count == 2 && cells[1].type == QUERN_NULL;
    for (size_t i = 0; i < count; i++) {
        if (!qn_rows_room(rows, MAX_SHORT_BYTES + 1))
            return;
        *rows->at = '\t';
        rows->at += i > 0;
        put_cell(rows, &cells[i]);
    }
    qn_rows_end_line(rows);
}

static void write_texts(qn_rows *rows, const quern_value *cells, size_t count, size_t row_count)
{
    bool may_be_simple = count == 2 && rows->style->terminator.size == 1;
    for (size_t row = 0; row < row_count && qn_rows_room(rows, 2 * MAX_SHORT_BYTES); row++) {
        if (may_be_simple)
            row += put_simple_pairs(rows, cells + row * count, row_count - row);
        if (row < row_count)
            write_text(rows, cells + row * count, count);
    }
}

const qn_row_format qn_text_rows = {"text", write_text, .is_text = true, .write_each = write_texts};

static void write_pair(qn_rows *rows, const quern_value *cells, size_t count)
{
    if (count == 0 || count > 2) {
        qn_rows_fail(rows, "a row of %zu cells is no pair", count);
        return;
    }
    char key_room[QN_NUMBER_TEXT_BYTES], value_room[QN_PACKED_BYTES];
    qn_pair pair = {.key = qn_value_text(&cells[0], key_room)};
    if (count == 2) {
        pair.type = cells[1].type == QUERN_BLOB ? QUERN_BYTES : cells[1].type;
        pair.value = qn_value_pack(&cells[1], value_room);
    }
    size_t size = qn_pair_body_bytes(&pair);
    if (size > QN_MAX_PAIR_BYTES)
        qn_rows_fail(rows, "a pair of %zu bytes is over the limit of 2 GB", size);
    else if (qn_rows_room(rows, QN_LONG_HEADER_BYTES + size + QN_PAIR_CHECK_BYTES))
        rows->at = qn_frame_put(rows->at, &pair);
}

static void begin_pairs(qn_rows *rows)
{
    qn_rows_put(rows, quern_text(QN_PAIR_FILE_START));
}

static void end_pairs(qn_rows *rows)
{
    qn_rows_put(rows, quern_text(QN_PAIR_FILE_END));
}

const qn_row_format qn_pair_rows = {"pairs", write_pair, begin_pairs, .end = end_pairs};

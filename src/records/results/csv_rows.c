/* Results as CSV, with quotes only where they are needed, and as TSV, which has none. */
#include "base/number.h"
#include "base/take.h"
#include "records/results/rows.h"

enum { MAX_SIMPLE_BYTES = 128 }; /* which is more than any number takes */

static bool holds_any(quern_bytes text, const char *bytes, size_t count)
{
    while (count && !memchr(text.data, bytes[count - 1], text.size))
        count--;
    return count > 0;
}

/* With the separator "::", a cell that ends in ":" would lose that to it. */
static bool runs_into_separator(quern_bytes text, const qn_separator *separator)
{
    return memmem(text.data, text.size, separator->bytes, separator->size) ||
           (text.size && memchr(separator->bytes, text.data[text.size - 1], separator->size));
}

static void put_quoted(qn_rows *rows, quern_bytes text)
{
    const quern_bytes quote = {"\"", 1};
    qn_rows_put(rows, quote);
    for (const char *found; (found = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(found + 1 - text.data);
        qn_rows_put(rows, qn_bytes(text.data, size));
        qn_rows_put(rows, quote);
        text = qn_skip(text, size);
    }
    qn_rows_put(rows, text);
    qn_rows_put(rows, quote);
}

static QN_NOINLINE void put_any_text(qn_rows *rows, quern_bytes text)
{
    const qn_row_style *style = rows->style;
    bool has_quotes = style->format == &qn_csv_rows;
    if (!holds_any(text, "\n\r\"", 2U + has_quotes) &&
        !runs_into_separator(text, &style->separator))
        qn_rows_put(rows, text);
    else if (has_quotes)
        put_quoted(rows, text);
    else
        qn_rows_fail(rows, "TSV cannot hold the tab or line break in \"%s\"; use --to csv",
                     qn_excerpt_of(text).text);
}

/* An integer, or short text with nothing to quote. Returns its end, or NULL for any other
 * cell. It makes no call, so that its loop keeps everything in registers. */
QN_INLINE char *put_simple_cell(char *at, const quern_value *cell, qn_lane separators)
{
    if (cell->type == QUERN_INT)
        return qn_format_int_inline(at, cell->integer);
    const char *from = cell->bytes.data;
    size_t left = cell->bytes.size;
    if (QN_UNLIKELY(cell->type == QUERN_DOUBLE || left - 1 >= MAX_SIMPLE_BYTES || *from == ' '))
        return NULL;
    for (; QN_LIKELY(qn_can_read16(from)); from += 16, at += 16, left -= 16) {
        qn_lane lane = qn_read_lane(from);
        memcpy(at, &lane, sizeof lane);
        unsigned specials = qn_lane_bits((lane == '"') | (lane == separators) | (lane < ' '));
        if (QN_LIKELY((size_t)__builtin_ctz(specials | 1U << 16) >= left))
            return at + left;
        if (specials)
            break;
    }
    return NULL;
}

static bool is_blank(const quern_value *cell)
{
    return cell->type != QUERN_INT && cell->type != QUERN_DOUBLE && qn_is_blank(cell->bytes);
}

/* Readers pass over a row that has nothing in it, unless it has quotes. */
static bool would_vanish(const quern_value *cells, size_t count)
{
    while (count && is_blank(&cells[count - 1]))
        count--;
    return count == 0;
}

static void put_any_cell(qn_rows *rows, const quern_value *cells, size_t count, size_t i)
{
    const qn_row_style *style = rows->style;
    const quern_value *cell = &cells[i];
    char room[QN_NUMBER_TEXT_BYTES];
    if (cell->type == QUERN_INT || cell->type == QUERN_DOUBLE)
        qn_rows_put(rows, qn_value_text(cell, room));
    else if (is_blank(cell) && style->format == &qn_csv_rows &&
             ((style->quotes_empty && cell->type != QUERN_NULL) ||
              (i == 0 && would_vanish(cells, count))))
        put_quoted(rows, cell->bytes.size ? cell->bytes : quern_text(""));
    else if (cell->bytes.size)
        put_any_text(rows, cell->bytes);
}

static void put_after_cell(qn_rows *rows, bool ends_row)
{
    const qn_separator *separator = &rows->style->separator;
    if (ends_row)
        qn_rows_end_line(rows);
    else
        qn_rows_put(rows, qn_bytes(separator->bytes, separator->size));
}

/* Where the next cell is, among rows of `width` cells. */
typedef struct place {
    const quern_value *cell, *row_end, *end;
    size_t width;
} place;

/* An empty cell that needs no quotes to tell it from a null, or to keep its row. */
QN_INLINE bool is_nothing(const qn_rows *rows, place next)
{
    quern_type type = next.cell->type;
    return type != QUERN_INT && type != QUERN_DOUBLE && next.cell->bytes.size == 0 &&
           next.cell != next.row_end - next.width &&
           (type == QUERN_NULL || !rows->style->quotes_empty);
}

/* Writes cells, and what follows each, while they are simple and have room. */
static QN_HOT void put_simple_cells(qn_rows *rows, place *next)
{
    const quern_bytes terminator = rows->style->terminator;
    const char separator = *rows->style->separator.bytes;
    const char line_end[2] = {terminator.data[0], terminator.data[terminator.size - 1]};
    const qn_lane separators = (qn_lane){0} + (unsigned char)separator;
    place own = *next;
    char *at = rows->at;
    for (char *end, *last = rows->end - MAX_SIMPLE_BYTES - sizeof line_end; at < last;) {
        if (QN_UNLIKELY(!(end = put_simple_cell(at, own.cell, separators)))) {
            if (!is_nothing(rows, own))
                break;
            end = at;
        }
        if (++own.cell < own.row_end) {
            *end = separator;
            at = end + 1;
            continue;
        }
        memcpy(end, line_end, sizeof line_end);
        at = end + terminator.size;
        if (own.cell == own.end)
            break;
        own.row_end += own.width;
    }
    rows->at = at;
    *next = own;
}

/* The rows have a cell for each column. */
static void put_rows(qn_rows *rows, const quern_value *cells, size_t width, size_t row_count)
{
    const qn_row_style *style = rows->style;
    bool may_be_simple = style->separator.size == 1 && style->terminator.size - 1 < 2;
    place next = {cells, cells + width, cells + width * row_count, width};
    while (next.cell < next.end && qn_rows_room(rows, 2 * MAX_SIMPLE_BYTES)) {
        if (may_be_simple)
            put_simple_cells(rows, &next);
        if (next.cell == next.end)
            break;
        const quern_value *row = next.row_end - width;
        put_any_cell(rows, row, width, (size_t)(next.cell++ - row));
        put_after_cell(rows, next.cell == next.row_end);
        next.row_end += next.cell == next.row_end && next.cell < next.end ? width : 0;
    }
}

static void write_row(qn_rows *rows, const quern_value *cells, size_t count)
{
    if (!qn_rows_fit(rows, cells, &count))
        return;
    if (count)
        put_rows(rows, cells, count, 1);
    else
        qn_rows_end_line(rows);
}

static void write_rows(qn_rows *rows, const quern_value *cells, size_t count, size_t row_count)
{
    if (count && count == rows->style->column_count) {
        put_rows(rows, cells, count, row_count);
        return;
    }
    for (size_t row = 0; row < row_count; row++)
        write_row(rows, cells + row * count, count);
}

static void write_header(qn_rows *rows)
{
    const qn_row_style *style = rows->style;
    if (!style->has_header || style->column_count == 0)
        return;
    for (size_t i = 0; i < style->column_count; i++) {
        put_any_text(rows, quern_text(style->columns[i].name));
        put_after_cell(rows, i + 1 == style->column_count);
    }
}

#define DEFINE_FORMAT(name, byte)                                                                  \
    const qn_row_format qn_##name##_rows = {#name,                                                 \
                                            write_row,                                             \
                                            write_header,                                          \
                                            .is_text = true,                                       \
                                            .has_columns = true,                                   \
                                            .separator = (byte),                                   \
                                            .write_each = write_rows}
DEFINE_FORMAT(csv, ',');
DEFINE_FORMAT(tsv, '\t');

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

static QN_NOINLINE qn_head head_at_page_end(const char *text, size_t size)
{
    return qn_head_of(text, qn_min(size, 16));
}

/* A number, or short text with nothing to quote. Returns its end, or NULL for any other cell. */
QN_INLINE char *put_simple_cell(char *at, const quern_value *cell, char separator)
{
    if (cell->type == QUERN_INT)
        return qn_format_int(at, cell->integer);
    if (cell->type == QUERN_DOUBLE)
        return qn_format_double(at, cell->real);
    quern_bytes text = cell->bytes;
    if (QN_UNLIKELY(text.size - 1 >= MAX_SIMPLE_BYTES || (unsigned char)*text.data <= ' '))
        return NULL;
    for (size_t done = 0;; done += 16) {
        const char *from = text.data + done;
        size_t left = text.size - done;
        qn_head head =
            QN_LIKELY(qn_can_read16(from)) ? qn_read16(from) : head_at_page_end(from, left);
        qn_store64(at + done, head.low);
        qn_store64(at + done + 8, head.high);
        size_t plain = (size_t)__builtin_ctz(qn_head_specials(head, separator, '\r') | 1U << 16);
        if (QN_LIKELY(plain >= left))
            return at + text.size;
        if (plain < 16)
            return NULL;
    }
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

static QN_NOINLINE void put_text_cell(qn_rows *rows, const quern_value *cells, size_t count,
                                      size_t i)
{
    const qn_row_style *style = rows->style;
    const quern_value *cell = &cells[i];
    if (is_blank(cell) && style->format == &qn_csv_rows &&
        ((style->quotes_empty && cell->type != QUERN_NULL) ||
         (i == 0 && would_vanish(cells, count))))
        put_quoted(rows, cell->bytes.size ? cell->bytes : quern_text(""));
    else if (cell->bytes.size)
        put_any_text(rows, cell->bytes);
}

static void put_separator(qn_rows *rows, size_t column)
{
    const qn_separator *separator = &rows->style->separator;
    qn_rows_put(rows, qn_bytes(separator->bytes, column ? separator->size : 0));
}

static QN_NOINLINE void write_with_long_separator(qn_rows *rows, const quern_value *cells,
                                                  size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char room[QN_NUMBER_TEXT_BYTES];
        put_separator(rows, i);
        if (cells[i].type == QUERN_INT || cells[i].type == QUERN_DOUBLE)
            qn_rows_put(rows, qn_value_text(&cells[i], room));
        else
            put_text_cell(rows, cells, count, i);
    }
    qn_rows_end_line(rows);
}

static void write_row(qn_rows *rows, const quern_value *cells, size_t count)
{
    char separator = *rows->style->separator.bytes;
    if (!qn_rows_fit(rows, cells, &count))
        return;
    if (QN_UNLIKELY(rows->style->separator.size > 1)) {
        write_with_long_separator(rows, cells, count);
        return;
    }
    for (size_t i = 0; i < count;) {
        if (!qn_rows_room(rows, MAX_SIMPLE_BYTES + 1))
            return;
        /* Copies stay in registers across the stores of text. */
        char *at = rows->at, *end = at;
        for (const char *last = rows->end - MAX_SIMPLE_BYTES - 1; end && i < count && at < last;
             i++) {
            *at = separator;
            at += i > 0;
            end = put_simple_cell(at, &cells[i], separator);
            at = end ? end : at;
        }
        rows->at = at;
        if (QN_UNLIKELY(!end))
            put_text_cell(rows, cells, count, i - 1);
    }
    qn_rows_end_line(rows);
}

static void write_header(qn_rows *rows)
{
    const qn_row_style *style = rows->style;
    if (!style->has_header || style->column_count == 0)
        return;
    for (size_t i = 0; i < style->column_count; i++) {
        put_separator(rows, i);
        put_any_text(rows, quern_text(style->columns[i].name));
    }
    qn_rows_end_line(rows);
}

const qn_row_format qn_csv_rows = {"csv",           write_row,           write_header,
                                   .is_text = true, .has_columns = true, .separator = ','};
const qn_row_format qn_tsv_rows = {"tsv",           write_row,           write_header,
                                   .is_text = true, .has_columns = true, .separator = '\t'};

#include "records/csv_syntax.h"

#include "base/take.h"

/* The first `a` or `b` from `at` on, or `end`. Cells are short, so a call of memchr costs more. */
QN_INLINE const char *find_either(const char *at, const char *end, char a, char b)
{
    const uint64_t ones = 0x0101010101010101;
    for (; at < end; at += 8) {
        uint64_t word = qn_load64(at);
        uint64_t x = word ^ ones * (unsigned char)a, y = word ^ ones * (unsigned char)b;
        uint64_t zeros = (((x - ones) & ~x) | ((y - ones) & ~y)) & ones << 7;
        if (zeros) {
            at += __builtin_ctzll(zeros) / 8;
            break;
        }
    }
    return at < end ? at : end;
}

/* From after an opening quote, finds the closing one, or `end`. */
QN_INLINE const char *find_closing(const qn_dialect *dialect, const char *at, const char *end,
                                   quern_value *cell, qn_csv_row *row)
{
    for (; (at = find_either(at, end, '"', dialect->line_end)) < end; at++) {
        if (*at != '"') {
            row->lines++;
        } else if (at + 1 < end && at[1] == '"') {
            cell->type = QN_ESCAPED_CELL;
            row->has_escapes = true;
            at++;
        } else {
            break;
        }
    }
    return at;
}

/* Returns where the cell ends: at a separator, a line end or `end`. */
QN_INLINE const char *scan_cell(const qn_dialect *dialect, const char *at, const char *end,
                                quern_value *cell, qn_csv_row *row)
{
    while (dialect->is_padded && at < end && *at == ' ')
        at++;
    cell->type = QUERN_BYTES;
    if (dialect->has_quotes && at < end && *at == '"') {
        const char *closing = find_closing(dialect, at + 1, end, cell, row);
        cell->bytes = qn_bytes(at + 1, (size_t)(closing - at - 1));
        row->filled++;
        if (closing == end) {
            row->fault = QN_UNCLOSED_QUOTE;
            return end;
        }
        const char *stop = find_either(closing + 1, end, dialect->separator, dialect->line_end);
        if (!qn_is_blank(qn_bytes(closing + 1, (size_t)(stop - closing - 1))))
            row->fault = QN_TEXT_AFTER_QUOTE;
        return stop;
    }
    const char *stop = find_either(at, end, dialect->separator, dialect->line_end), *last = stop;
    while (last > at && last[-1] == '\r' && (stop == end || *stop == dialect->line_end))
        last--;
    while (dialect->is_padded && last > at && last[-1] == ' ')
        last--;
    cell->bytes = qn_bytes(at, (size_t)(last - at));
    row->filled += !qn_is_blank(cell->bytes);
    return stop;
}

qn_csv_row qn_csv_scan(const qn_dialect *dialect, quern_bytes bytes, bool at_end,
                       quern_value *cells, size_t most)
{
    qn_csv_row row = {0};
    const char *at = bytes.data, *end = at + bytes.size;
    for (;; at++) {
        quern_value spare, *cell = row.count < most ? &cells[row.count] : &spare;
        at = scan_cell(dialect, at, end, cell, &row);
        row.count++;
        row.used = cell->bytes.size ? row.count : row.used;
        if (at == end || *at == dialect->line_end)
            break;
    }
    row.text = qn_bytes(bytes.data, (size_t)(at - bytes.data));
    row.size = at < end ? row.text.size + 1 : at_end ? row.text.size : 0;
    row.lines += at < end;
    while (row.text.size && row.text.data[row.text.size - 1] == '\r')
        row.text.size--;
    return row;
}

void qn_csv_unescape(quern_value *cells, size_t count, char *room)
{
    for (quern_value *cell = cells; cell < cells + count; cell++) {
        if (cell->type != QN_ESCAPED_CELL)
            continue;
        const char *start = room;
        for (size_t i = 0; i < cell->bytes.size; i += 1U + (cell->bytes.data[i] == '"'))
            *room++ = cell->bytes.data[i];
        *cell = (quern_value){QUERN_BYTES, .bytes = {start, (size_t)(room - start)}};
    }
}

static bool starts_cell(const qn_dialect *dialect, const char *text, size_t at)
{
    while (dialect->is_padded && at && text[at - 1] == ' ')
        at--;
    return at == 0 || text[at - 1] == dialect->separator || text[at - 1] == dialect->line_end;
}

/* Only quotes change what a line end means, so only they are visited. */
size_t qn_csv_whole(const qn_dialect *dialect, quern_bytes bytes)
{
    if (!dialect->has_quotes || !memchr(bytes.data, '"', bytes.size))
        return qn_through_last(bytes, dialect->line_end);
    enum { BLOCKS = 64 };
    const qn_scanner *scanner = qn_scanner_best();
    uint64_t quotes[BLOCKS], ends[BLOCKS];
    size_t whole = 0, after_closing = 0;
    bool is_open = false;
    for (size_t base = 0, i = 0; base < bytes.size; base += 64, i = (i + 1) % BLOCKS) {
        if (i == 0) {
            size_t blocks = qn_min(qn_divide_up(bytes.size - base, 64), BLOCKS);
            scanner->byte(bytes.data + base, blocks, '"', quotes);
            scanner->byte(bytes.data + base, blocks, dialect->line_end, ends);
        }
        uint64_t present = UINT64_MAX >> (64 - qn_min(bytes.size - base, 64));
        uint64_t quoted = is_open ? UINT64_MAX : 0;
        for (uint64_t bits = quotes[i] & present; bits;) {
            size_t bit = qn_take_bit(&bits), at = base + bit;
            if (!is_open && at != after_closing && !starts_cell(dialect, bytes.data, at))
                continue;
            is_open = !is_open;
            after_closing = at + 1;
            quoted ^= UINT64_MAX << bit;
        }
        uint64_t row_ends = ends[i] & present & ~quoted;
        if (row_ends)
            whole = base + 64 - (size_t)__builtin_clzll(row_ends);
    }
    return whole;
}

/* The rows of CSV and TSV.
 *
 * A stretch of the window is indexed at once: one list of its line ends, and one of its separators.
 * A row is plain if it has no quote and just the right number of separators, which two comparisons
 * tell however wide it is; its fields are then read off the list. Any other row goes through
 * qn_csv_scan, which defines the format. Masking out quoted text by the parity of quotes, as JSON
 * scanners do, would keep more rows on the fast path, but is wrong after a cell like `5" disk`. */
#include "base/missing.h"
#include "base/take.h"
#include "records/binding.h"
#include "records/parsers/csv_syntax.h"
#include "records/parsers/totals.h"
#include "records/results/rows.h"

enum { STRETCH_BYTES = 8192, TRIED_STARTS = 64, TRIED_ROWS = 8, MAX_BATCHED_FIELDS = 16 };
enum { MAX_FOOTER_LINES = 12, MAX_FOOTER_BYTES = 4096, MAX_FOOTER_CELLS = 64 };

typedef struct csv {
    qn_parser parser;
    const qn_reading *reading;
    const qn_scanner *scanner;
    qn_binding binding;
    qn_dialect dialect;
    size_t least_cells; /* columns at the end that have no name may be left out */
    qn_region unescaped;
    bool is_odd_start[256];
    uint16_t line_ends[STRETCH_BYTES + QN_LIST_SLACK], separators[STRETCH_BYTES + QN_LIST_SLACK];
} csv;

/* ---- Any row ---- */

/* Files that were joined with `cat` have their headers in the middle. */
static bool repeats_header(const csv *self, quern_bytes row)
{
    qn_take(&row, QN_BYTE_ORDER_MARK);
    return self->binding.description.count > 1 &&
           quern_equal(row, self->binding.description.header);
}

static bool has_right_width(const csv *self, const qn_csv_row *row)
{
    return row->count >= self->least_cells && row->used <= self->binding.description.count;
}

static bool escapes_with_backslash(const csv *self, quern_bytes row)
{
    for (size_t i = 0; i < row.size && !self->dialect.has_backslashes; i++)
        if (row.data[i] == '\\' && (i + 1 == row.size || row.data[i + 1] == '"' ||
                                    row.data[i + 1] == *self->dialect.separator.bytes))
            return true;
    return false;
}

/* How many rows `bytes` hold, if those are few and none of them is sound and full; else 0. */
static size_t count_closing_notes(const csv *self, quern_bytes bytes)
{
    size_t count = 0;
    for (qn_csv_row row; bytes.size; bytes = qn_skip(bytes, row.size)) {
        row = qn_csv_scan(&self->dialect, bytes, true, NULL, 0);
        count += row.filled > 0;
        if (count > MAX_FOOTER_LINES || (row.filled > 1 && has_right_width(self, &row)))
            return 0;
    }
    return count;
}

/* The option that would probably make sense of the bad row that `bytes` start with. */
static const char *advice_on(const csv *self, const qn_csv_row *row, quern_bytes bytes)
{
    const qn_description *table = &self->binding.description;
    if (escapes_with_backslash(self, row->text))
        return "; if backslashes escape, as in MySQL's exports, give --backslash";
    if (self->dialect.quoting != QN_CSV_QUOTES && memchr(row->text.data, '"', row->text.size))
        return "; for tabs or line breaks inside quotes, give --format csv";
    if (table->count == 1)
        return "; if the file has one column, give -d with a separator that is not in it";
    if (!row->fault && row->count < table->count && count_closing_notes(self, bytes))
        return "; if it closes the table, --footer N leaves out the last N rows";
    if (row->count == 1 && table->skipped_lines)
        return "; if the file has one column and no title, give -d with a separator that is not in "
               "it";
    return row->fault == QN_TEXT_AFTER_QUOTE ? "; inside quotes, write a quote twice" : "";
}

/* `bytes` start with the row. */
static quern_status check_row(const csv *self, const qn_csv_row *row, quern_bytes bytes,
                              quern_error *err)
{
    const qn_description *table = &self->binding.description;
    if (row->fault)
        return qn_error(err, QUERN_FAILED, "%s%s",
                        row->fault == QN_UNCLOSED_QUOTE
                            ? "a quote opens in this row and is never closed"
                            : "text follows a cell's closing quote",
                        advice_on(self, row, bytes));
    if (!has_right_width(self, row))
        return qn_error(err, QUERN_FAILED, "the row has %zu cell%s, but %s has %zu: %s%s",
                        row->count, row->count == 1 ? "" : "s",
                        table->is_numbered ? "the first" : "the header", table->count,
                        qn_excerpt_of(row->text).text, advice_on(self, row, bytes));
    if (repeats_header(self, row->text))
        return qn_error(err, QUERN_FAILED,
                        "the header comes again; give the files one by one, not joined");
    return QUERN_OK;
}

static quern_status refuse_long_row(const csv *self, const qn_window *window, const qn_csv_row *row,
                                    qn_feed *feed, quern_error *err)
{
    quern_status st = qn_refuse_long_record(self->reading, window->offset, err);
    if (row->lines < 2)
        return st;
    quern_error cause;
    qn_error_format(&cause, "a quote opens in this row and is not closed in %zu lines, or %s",
                    row->lines, err->message);
    qn_feed_fail(feed, row->text, window->offset, &cause);
    return QUERN_OK;
}

static void mark_null_fields(qn_binding *binding)
{
    for (size_t i = 0; i < binding->field_count; i++)
        if (qn_is_null_text(binding->fields[i].bytes))
            binding->fields[i] = QN_NULL_CELL;
}

static bool feed_row(qn_binding *binding, qn_feed *feed, quern_bytes record, uint64_t offset)
{
    qn_binding_gather(binding);
    mark_null_fields(binding);
    return qn_feed_record(feed, record, offset);
}

/* Feeds the row that the window starts with. Sets `*goes_on` unless the parse must end. */
static quern_status take_any_row(csv *self, qn_window *window, qn_feed *feed, bool *goes_on,
                                 quern_error *err)
{
    qn_binding *binding = &self->binding;
    size_t width = binding->description.count;
    qn_csv_row row =
        qn_csv_scan(&self->dialect, window->bytes, window->at_end, binding->row, width);
    *goes_on = false;
    if (row.text.size > self->reading->max_record_bytes)
        return refuse_long_row(self, window, &row, feed, err);
    if (row.size == 0)
        return QUERN_OK;
    for (size_t i = row.count; i < width; i++)
        binding->row[i] = (quern_value){QUERN_BYTES, .bytes = {"", 0}};
    if (row.has_escapes) {
        QN_TRY(qn_region_grow(&self->unescaped, row.size, err));
        qn_csv_unescape(&self->dialect, &row, binding->row, width, self->unescaped.data);
    }
    *goes_on = row.filled == 0 || (check_row(self, &row, window->bytes, err) == QUERN_OK
                                       ? feed_row(binding, feed, row.text, window->offset)
                                       : qn_feed_reject(feed, row.text, window->offset, err));
    if (*goes_on) {
        feed->line += row.lines;
        qn_window_consume(window, row.size);
    }
    return QUERN_OK;
}

/* ---- Plain rows ---- */

/* An indexed part of the window. Places count from `text`. */
typedef struct stretch {
    const char *text;
    uint64_t offset;
    size_t size;
    const uint16_t *line_end, *separator; /* the next of each; UINT16_MAX ends the lists */
    const uint16_t *last_separator;       /* that end */
    bool may_have_nulls;
    bool is_bare; /* as a binding is, for each plain row */
} stretch;

static const uint16_t *list_places(const csv *self, const stretch *part, char byte, uint16_t *list)
{
    size_t count = self->scanner->list(part->text, qn_divide_up(part->size, 64), byte, list);
    while (count && list[count - 1] >= part->size)
        count--;
    list[count] = UINT16_MAX;
    return list + count;
}

/* An empty row starts with one of these, and so does a header with its byte-order mark. */
static void mark_odd_starts(csv *self)
{
    memset(self->is_odd_start, true, ' ' + 1);
    self->is_odd_start[(unsigned char)*self->dialect.separator.bytes] = true;
    self->is_odd_start[(unsigned char)*QN_BYTE_ORDER_MARK] = true;
}

/* Plain rows that follow one another. Row i has the separators from `i * last_column` on. */
typedef struct plain_rows {
    const char *text;
    const uint16_t *separators;
    size_t count, last_column;
    bool may_have_nulls;
    uint16_t starts[QUERN_ROW_BATCH], ends[QUERN_ROW_BATCH];
} plain_rows;

/* Takes the rows from the place `*at` on that are plain and end before `limit`, up to a batch. */
static QN_NOINLINE void find_plain_rows(const csv *self, stretch *part, size_t *at, size_t limit,
                                        plain_rows *rows)
{
    const char *text = part->text;
    const uint16_t *line_ends = part->line_end, *separators = part->separator;
    size_t last_column = self->binding.description.count - 1, start = *at, count = 0;
    size_t separator_count = (size_t)(part->last_separator - separators);
    size_t most = qn_min(QUERN_ROW_BATCH, last_column ? separator_count / last_column : SIZE_MAX);
    const quern_bytes header = self->binding.description.header;
    /* With one column, the line's end stands in for its last separator. */
    const uint16_t *after = separators + last_column, *last = last_column ? after - 1 : line_ends;
#pragma GCC unroll 2
    for (; count < most; count++, after += last_column, last += last_column) {
        size_t end = line_ends[count], next = end + 1;
        if (QN_UNLIKELY(end >= limit) || QN_UNLIKELY(*after < end) || QN_UNLIKELY(*last > end) ||
            QN_UNLIKELY(self->is_odd_start[(unsigned char)text[start]]))
            break;
        while (QN_UNLIKELY(text[end - 1] == '\r'))
            end--;
        if (QN_UNLIKELY(end - start == header.size) &&
            text[start] == *self->binding.description.header.data)
            break;
        rows->starts[count] = (uint16_t)start;
        rows->ends[count] = (uint16_t)end;
        start = next;
    }
    rows->text = text;
    rows->separators = part->separator;
    rows->count = count;
    rows->may_have_nulls = part->may_have_nulls;
    rows->last_column = last_column;
    part->line_end += count;
    part->separator += count * last_column;
    *at = start;
}

QN_INLINE quern_bytes plain_cell(const plain_rows *rows, size_t row, size_t column)
{
    const uint16_t *separators = rows->separators + row * rows->last_column;
    size_t start = column ? separators[column - 1] + 1U : rows->starts[row];
    size_t end = column < rows->last_column ? separators[column] : rows->ends[row];
    return qn_bytes(rows->text + start, end - start);
}

/* As plain_cell for each row, with its choices made once. */
static void gather_column(const plain_rows *rows, size_t column, quern_batch *batch)
{
    const char *text = rows->text;
    bool is_first = column == 0, is_last = column == rows->last_column;
    const uint16_t *start = is_first ? rows->starts : rows->separators + column - 1;
    const uint16_t *end = is_last ? rows->ends : rows->separators + column;
    size_t start_step = is_first ? 1 : rows->last_column,
           end_step = is_last ? 1 : rows->last_column;
#pragma GCC unroll 4
    for (size_t i = 0, count = rows->count; i < count; i++, start += start_step, end += end_step) {
        size_t first_byte = (size_t)*start + !is_first;
        batch->texts[i] = qn_bytes(text + first_byte, *end - first_byte);
    }
    for (size_t i = 0; rows->may_have_nulls && i < rows->count; i++)
        if (qn_is_null_text(batch->texts[i]))
            batch->texts[i].size = 0;
}

/* As plain_cell for each column. */
static inline void gather_row(const plain_rows *rows, size_t row, quern_value *cells)
{
    const char *text = rows->text;
    size_t last_column = rows->last_column, start = rows->starts[row];
    const uint16_t *separators = rows->separators + row * last_column;
    for (size_t i = 0; i < last_column; start = separators[i++] + 1U)
        cells[i] = (quern_value){QUERN_BYTES, {{text + start, separators[i] - start}}};
    cells[last_column] = (quern_value){QUERN_BYTES, {{text + start, rows->ends[row] - start}}};
}

/* Returns how many of the rows the job has taken by its short cut. */
static size_t feed_as_batch(const qn_binding *binding, const plain_rows *rows, qn_feed *feed)
{
    quern_batch fields[MAX_BATCHED_FIELDS];
    if (!feed->map_rows || binding->field_count > MAX_BATCHED_FIELDS)
        return 0;
    for (size_t i = 0; i < binding->field_count; i++) {
        if (binding->wanted[i].let) /* the feed fills that batch */
            continue;
        size_t column = binding->field_columns[i];
        if (column <= rows->last_column)
            gather_column(rows, column, &fields[i]);
        else if (!qn_binding_repeat(binding, i, &fields[i], rows->count))
            return 0;
    }
    return qn_feed_batch(feed, fields, rows->count);
}

/* Returns false if the feed has closed. */
static bool feed_plain_rows(qn_binding *binding, const plain_rows *rows, uint64_t offset,
                            qn_feed *feed)
{
    feed->has_skips = false;
    size_t first = feed_as_batch(binding, rows, feed);
    if (!qn_feed_is_open(feed))
        return false;
    for (size_t row = first; row < rows->count; row++, feed->line++) {
        if (feed->has_skips && feed->skips[row]) {
            feed->count++;
            continue;
        }
        if (binding->needs_row)
            gather_row(rows, row, binding->row);
        for (size_t i = 0; i < binding->field_count; i++) {
            size_t column = binding->field_columns[i];
            if (QN_LIKELY(column <= rows->last_column))
                binding->fields[i] = (quern_value){QUERN_BYTES, {plain_cell(rows, row, column)}};
        }
        if (QN_UNLIKELY(rows->may_have_nulls))
            mark_null_fields(binding);
        size_t start = rows->starts[row];
        if (!qn_feed_record(feed, qn_bytes(rows->text + start, rows->ends[row] - start),
                            offset + start))
            return false;
    }
    return true;
}

/* Feeds rows from the place `*at` while they are plain and end before `limit`. */
static bool take_plain_rows(csv *self, stretch *part, size_t *at, size_t limit, qn_feed *feed)
{
    plain_rows rows;
    do {
        find_plain_rows(self, part, at, limit, &rows);
        if (rows.count && !feed_plain_rows(&self->binding, &rows, part->offset, feed))
            return false;
    } while (rows.count == QUERN_ROW_BATCH);
    return true;
}

static size_t bytes_before_quoting(const qn_dialect *dialect, quern_bytes text)
{
    const char *quote = dialect->quoting != QN_NO_QUOTES ? memchr(text.data, '"', text.size) : NULL;
    size_t size = quote ? (size_t)(quote - text.data) : text.size;
    const char *backslash = dialect->has_backslashes ? memchr(text.data, '\\', size) : NULL;
    return backslash ? (size_t)(backslash - text.data) : size;
}

/* Feeds the rows that start in the window's next stretch. It ends before `stop`, so the row that
 * crosses that is not taken as plain. */
static quern_status take_stretch(csv *self, qn_window *window, uint64_t stop, qn_feed *feed,
                                 bool *goes_on, quern_error *err)
{
    size_t size = qn_min(qn_min(window->bytes.size, stop - window->offset),
                         qn_min(STRETCH_BYTES, self->reading->max_record_bytes));
    stretch part = {window->bytes.data, window->offset, size, self->line_ends,
                    .separator = self->separators};
    part.may_have_nulls = self->binding.field_count && memchr(part.text, *QN_NULL_TEXT, size);
    part.is_bare = self->binding.schema && self->dialect.quoting == QN_CSV_QUOTES &&
                   self->dialect.line_end == '\n' && !memchr(part.text, '\r', size);
    list_places(self, &part, self->dialect.line_end, self->line_ends);
    part.last_separator =
        list_places(self, &part, *self->dialect.separator.bytes, self->separators);
    for (size_t at = 0, quote = 0; *goes_on && at < size; at = window->offset - part.offset) {
        if (quote <= at)
            quote = at + bytes_before_quoting(&self->dialect, qn_bytes(part.text + at, size - at));
        while (*part.line_end < at)
            part.line_end++;
        if (*part.line_end < quote) {
            while (*part.separator < at)
                part.separator++;
            size_t from = at;
            self->binding.is_bare = part.is_bare;
            *goes_on = take_plain_rows(self, &part, &at, quote, feed);
            self->binding.is_bare = false;
            qn_window_consume(window, at - from);
        }
        if (*goes_on && at < size)
            QN_TRY(take_any_row(self, window, feed, goes_on, err));
    }
    return QUERN_OK;
}

static quern_status take_rows(csv *self, qn_window *window, uint64_t stop, qn_feed *feed,
                              bool *goes_on, quern_error *err)
{
    bool may_be_plain = !self->dialect.is_padded && self->dialect.separator.size == 1 &&
                        self->binding.description.count;
    while (*goes_on && window->bytes.size && window->offset < stop)
        QN_TRY(may_be_plain ? take_stretch(self, window, stop, feed, goes_on, err)
                            : take_any_row(self, window, feed, goes_on, err));
    return QUERN_OK;
}

/* ---- A closing row of totals ---- */

typedef struct totals {
    size_t start;     /* or the size of the bytes, if there is no such row */
    size_t row_count; /* from there on */
} totals;

/* Finds a line of totals that only notes or averages follow. It reads the lines from the end, so
 * the usual last row costs one look for each window. Unless `at_end`, the last line may be cut, and
 * is ignored. */
static totals find_closing_totals(const csv *self, quern_bytes bytes, bool at_end)
{
    size_t width = self->binding.description.count, row_count = 0;
    size_t end = at_end ? bytes.size : qn_through_last(bytes, self->dialect.line_end);
    size_t least = end - qn_min(end, MAX_FOOTER_BYTES);
    while (self->binding.description.refuses_totals && end > least &&
           row_count < MAX_FOOTER_LINES) {
        size_t start = qn_through_last(qn_bytes(bytes.data, end - 1), self->dialect.line_end);
        quern_value cells[MAX_FOOTER_CELLS];
        qn_csv_row row = qn_csv_scan(&self->dialect, qn_bytes(bytes.data + start, end - start),
                                     true, cells, MAX_FOOTER_CELLS);
        row_count += row.filled > 0;
        size_t count = qn_min(row.count, MAX_FOOTER_CELLS);
        if (!row.fault && qn_is_row_of_totals(cells, count))
            return (totals){start, row_count};
        if (row.fault || (has_right_width(self, &row) && row.filled >= qn_min(width, 2) &&
                          !qn_is_row_of_statistics(cells, count)))
            break;
        end = start;
    }
    return (totals){bytes.size, 0};
}

static bool reject_totals(const csv *self, qn_window *window, size_t row_count, qn_feed *feed,
                          quern_error *err)
{
    qn_csv_row row = qn_csv_scan(&self->dialect, window->bytes, true, NULL, 0);
    qn_error_format(err,
                    "this row looks like a total of the rows above it: %s; --footer %zu leaves it "
                    "out, and --footer 0 says that it is data",
                    qn_excerpt_of(row.text).text, row_count);
    if (!qn_feed_reject(feed, row.text, window->offset, err))
        return false;
    feed->line += row.lines;
    qn_window_consume(window, row.size);
    return true;
}

/* A row of totals waits in the window until what follows shows whether it closes the input. */
static quern_status parse(qn_parser *parser, qn_window *window, uint64_t stop, qn_feed *feed,
                          quern_error *err)
{
    csv *self = (csv *)parser;
    bool goes_on = true;
    qn_binding_attach(&self->binding, feed);
    totals found =
        window->is_part ? (totals){0} : find_closing_totals(self, window->bytes, window->at_end);
    uint64_t totals_offset = found.row_count ? window->offset + found.start : UINT64_MAX;
    QN_TRY(take_rows(self, window, qn_min(stop, totals_offset), feed, &goes_on, err));
    if (goes_on && window->offset == totals_offset && totals_offset < stop)
        goes_on = window->at_end && reject_totals(self, window, found.row_count, feed, err);
    return take_rows(self, window, stop, feed, &goes_on, err);
}

/* ---- Cutting ---- */

/* A row that may close the input stays with the last chunk, whose parser can tell. */
static size_t whole(qn_parser *parser, quern_bytes bytes)
{
    const csv *self = (csv *)parser;
    bytes.size = find_closing_totals(self, bytes, false).start;
    return qn_csv_whole(&self->dialect, bytes);
}

static bool looks_like_rows(const csv *self, quern_bytes bytes)
{
    for (int i = 0; i < TRIED_ROWS; i++) {
        qn_csv_row row = qn_csv_scan(&self->dialect, bytes, false, NULL, 0);
        if (row.size == 0)
            return i > 0;
        /* An odd quote is likely to close a cell that began before the guess. */
        if (row.filled &&
            (row.fault || !has_right_width(self, &row) || qn_count_byte(row.text, '"') % 2))
            return false;
        bytes = qn_skip(bytes, row.size);
    }
    return true;
}

/* A line end may lie inside quotes. The guess is the first after which sound rows follow. */
static void improve_guess(const csv *self, qn_window *window)
{
    quern_bytes rest = window->bytes;
    for (int i = 0; i < TRIED_STARTS; i++) {
        if (looks_like_rows(self, rest)) {
            qn_window_consume(window, window->bytes.size - rest.size);
            return;
        }
        const char *end = memchr(rest.data, self->dialect.line_end, rest.size);
        if (!end)
            return;
        rest = qn_skip(rest, (size_t)(end + 1 - rest.data));
    }
}

static quern_status find_start(qn_parser *parser, qn_window *window, uint64_t from,
                               uint64_t give_up, quern_error *err)
{
    (void)from;
    const csv *self = (csv *)parser;
    QN_TRY(qn_window_pass(window, self->dialect.line_end, give_up, err));
    if (qn_rows_span_lines(&self->dialect) && window->offset < give_up) {
        QN_TRY(qn_window_require(window, 2 * STRETCH_BYTES, err));
        improve_guess(self, window);
    }
    return QUERN_OK;
}

/* ---- The formats ---- */

static void close_csv(qn_parser *parser)
{
    qn_binding_release(&((csv *)parser)->binding);
    qn_region_release(&((csv *)parser)->unescaped);
}

static quern_status open_table(qn_parser **parser, const qn_reading *reading, quern_bytes layout,
                               qn_budget *budget, quern_error *err)
{
    static const qn_parser_ops ops = {parse, whole, find_start, close_csv};
    QN_TRY(qn_parser_new(parser, sizeof(csv),
                         (qn_parser){&ops, .look_behind = 1, .framing_bytes = 2}, err));
    csv *self = (csv *)*parser;
    self->reading = reading;
    self->scanner = qn_scanner_best();
    self->unescaped.budget = budget;
    QN_TRY(qn_binding_open(&self->binding, reading, &(qn_unwire){layout, false}, budget, err));
    const qn_description *table = &self->binding.description;
    self->dialect = table->dialect;
    self->parser.seeking = qn_rows_span_lines(&self->dialect) ? QN_SEEK_GUESSES : QN_SEEK_EXACTLY;
    mark_odd_starts(self);
    self->least_cells = table->count;
    while (self->least_cells && !*table->columns[self->least_cells - 1].name)
        self->least_cells--;
    return QUERN_OK;
}

const qn_format qn_csv_format = {"csv", .open = open_table, .writes = &qn_csv_rows,
                                 .is_as_written = true, .is_separated = true};
const qn_format qn_tsv_format = {"tsv", .open = open_table, .writes = &qn_tsv_rows,
                                 .is_as_written = true, .is_separated = true};

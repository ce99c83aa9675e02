/* The head of a CSV or TSV file, as people save it: perhaps a `sep=;` line, titles and empty rows,
 * and then the header.
 *
 * The table's shape is what most of the first rows have. The separator is the one under which they
 * agree best, and the header is the first row that does not look like a title for that shape. The
 * names that the job wants settle what the shape leaves open. Taking just any row that holds those
 * names would be simpler, but would make a header of a data row when a name is mistyped. */
#include "records/csv.h"

#include "base/number.h"
#include "base/take.h"
#include "records/csv_syntax.h"
#include "records/head.h"

#define SEPARATORS ",\t;|"
enum { QUICK_LINES = 2, SAMPLE_LINES = 64 };
#define MAX_HEADER_BYTES QN_MIB

typedef struct sampled_row {
    qn_csv_row row;
    size_t offset, lines_before;
    bool follows_gap;
} sampled_row;

/* The first rows that are not empty, under one separator. */
typedef struct shape {
    qn_dialect dialect;
    sampled_row rows[SAMPLE_LINES];
    size_t row_count;
    size_t width, agreeing; /* the commonest number of cells, and how many rows have it */
    size_t header;
    bool has_names; /* the header holds all that the job wants */
} shape;

typedef struct head {
    const qn_reading *reading;
    const qn_opening *opening;
    qn_first_lines sample;
    qn_region cells; /* of the row last loaded, and then their unescaped text */
} head;

quern_status qn_given_separator(const quern_options *options, char *separator, quern_error *err)
{
    const char *given = options->delimiter;
    *separator = 0;
    if (!given)
        return QUERN_OK;
    if (strcmp(given, "\\t") == 0 || strcmp(given, "tab") == 0)
        given = "\t";
    if (strlen(given) != 1 || strchr("\"\r\n", *given))
        return qn_error(err, QUERN_USAGE, "-d '%s': give one byte, such as ';' or '\\t'",
                        qn_excerpt_of(quern_text(given)).text);
    *separator = *given;
    return QUERN_OK;
}

static quern_status load_cells(head *self, const qn_dialect *dialect, const qn_csv_row *row,
                               quern_value **cells, quern_error *err)
{
    if (row->size > MAX_HEADER_BYTES)
        return qn_error(err, QUERN_FAILED, "the header is over 1 MiB long; is --no-header needed?");
    QN_TRY(qn_region_reserve(&self->cells, row->count * sizeof **cells + row->size, err));
    *cells = (quern_value *)(void *)self->cells.data;
    qn_csv_scan(dialect, row->text, true, *cells, row->count);
    qn_csv_unescape(*cells, row->count, (char *)(*cells + row->count));
    return QUERN_OK;
}

/* Returns `count` if there is none. */
static size_t column_named(const quern_value *cells, size_t count, quern_bytes name)
{
    size_t column = 0;
    while (column < count && !qn_names_are_alike(cells[column].bytes, name))
        column++;
    return column;
}

/* False too if the job wants none. */
static quern_status holds_wanted_names(head *self, const shape *table, size_t row, bool *holds,
                                       quern_error *err)
{
    const qn_csv_row *scanned = &table->rows[row].row;
    quern_value *cells;
    *holds = false;
    if (self->reading->options->no_header || scanned->size > MAX_HEADER_BYTES)
        return QUERN_OK;
    QN_TRY(load_cells(self, &table->dialect, scanned, &cells, err));
    for (size_t i = 0; i < self->reading->field_count; i++) {
        const qn_wanted_field *field = &self->reading->fields[i];
        if (!qn_input_is_among(self->opening->input, field->input))
            continue;
        *holds = column_named(cells, scanned->count, quern_text(field->name)) < scanned->count;
        if (!*holds)
            break;
    }
    return QUERN_OK;
}

static void sample_rows(const head *self, shape *table)
{
    size_t offset = 0, lines = 0;
    for (bool gap = false; offset < self->sample.text.size && table->row_count < SAMPLE_LINES;) {
        qn_csv_row row = qn_csv_scan(&table->dialect, qn_skip(self->sample.text, offset),
                                     self->sample.is_all || table->row_count == 0, NULL, 0);
        if (row.size == 0)
            break;
        if (row.filled)
            table->rows[table->row_count++] = (sampled_row){row, offset, lines, gap};
        gap = !row.filled;
        offset += row.size;
        lines += row.lines;
    }
    for (size_t i = 0; i < table->row_count; i++) {
        size_t width = table->rows[i].row.count, agreeing = 0;
        for (size_t j = 0; j < table->row_count; j++)
            agreeing += table->rows[j].row.count == width && !table->rows[j].row.fault;
        if (agreeing > table->agreeing || (agreeing == table->agreeing && width > table->width)) {
            table->agreeing = agreeing;
            table->width = width;
        }
    }
}

/* A title is a lone cell, perhaps padded with empty ones; or it is too narrow and set apart from
 * the table by an empty row. */
static bool is_title(const shape *table, size_t row)
{
    const qn_csv_row *title = &table->rows[row].row;
    size_t next = row + 1;
    while (next < table->row_count && table->rows[next].row.used <= qn_max(title->used, 1))
        next++;
    if (next == table->row_count || table->width < 2)
        return false;
    return title->used <= 1 || (title->used < table->width && table->rows[next].follows_gap);
}

/* A row below the likely header must be fuller than all above it, or it is data. */
static quern_status choose_header(head *self, shape *table, quern_error *err)
{
    if (table->row_count == 0 || self->reading->options->no_header)
        return QUERN_OK;
    while (is_title(table, table->header))
        table->header++;
    QN_TRY(holds_wanted_names(self, table, table->header, &table->has_names, err));
    for (size_t row = 0, fullest = 0; row < table->row_count && !table->has_names; row++) {
        const sampled_row *sampled = &table->rows[row];
        if (row < table->header || sampled->row.filled > fullest || sampled->follows_gap)
            QN_TRY(holds_wanted_names(self, table, row, &table->has_names, err));
        table->header = table->has_names ? row : table->header;
        fullest = qn_max(fullest, sampled->row.filled);
    }
    return QUERN_OK;
}

static bool is_better(const shape *a, const shape *b)
{
    if (a->has_names != b->has_names)
        return a->has_names;
    bool a_cuts = a->row_count && a->rows[a->header].row.count > 1;
    bool b_cuts = b->row_count && b->rows[b->header].row.count > 1;
    if (a_cuts != b_cuts || !a_cuts)
        return a_cuts;
    size_t a_score = a->width > 1 ? a->agreeing : 0, b_score = b->width > 1 ? b->agreeing : 0;
    return a_score != b_score ? a_score > b_score : a->width > b->width;
}

static quern_status choose_shape(head *self, const char *separators, shape *best, quern_error *err)
{
    for (const char *separator = separators; *separator; separator++) {
        bool has_quotes = self->opening->format != &qn_tsv_format;
        shape table = {.dialect = {*separator, self->sample.line_end, .has_quotes = has_quotes}};
        sample_rows(self, &table);
        QN_TRY(choose_header(self, &table, err));
        if (separator == separators || is_better(&table, best))
            *best = table;
    }
    return QUERN_OK;
}

/* A header like `a, b, c` shows that the writer put a space after each separator. */
static bool is_padded(const qn_dialect *dialect, const quern_value *names, size_t count)
{
    size_t spaced = 1;
    while (spaced < count && names[spaced].bytes.size && names[spaced].bytes.data[0] == ' ' &&
           names[spaced].bytes.data[-1] == dialect->separator)
        spaced++;
    return count > 1 && spaced == count;
}

/* A live stream must not wait for many lines if its first two leave no doubt. */
static quern_status find_shape(head *self, qn_window *window, const char *separators, shape *best,
                               quern_error *err)
{
    QN_TRY(qn_peek_lines(self->reading, window, QUICK_LINES, &self->sample, err));
    QN_TRY(choose_shape(self, separators, best, err));
    if (best->has_names && best->header == 0 && best->width > 1 && best->agreeing == QUICK_LINES)
        return QUERN_OK;
    QN_TRY(qn_peek_lines(self->reading, window, SAMPLE_LINES, &self->sample, err));
    return choose_shape(self, separators, best, err);
}

/* Excel's `sep=;`. Returns its length with its end, or 0. */
static size_t take_separator_line(quern_bytes line, char *separator)
{
    quern_bytes rest = line;
    bool quoted = qn_take(&rest, "\"");
    if ((!qn_take(&rest, "sep=") && !qn_take(&rest, "SEP=")) || rest.size < 2)
        return 0;
    char named = rest.data[0];
    rest = qn_skip(rest, 1);
    if ((quoted && !qn_take(&rest, "\"")) || qn_trimmed(rest).size || strchr("\"\r\n", named))
        return 0;
    if (!*separator)
        *separator = named;
    return line.size;
}

static quern_status save_names(head *self, shape *table, qn_heading heading, qn_wire *out,
                               quern_error *err)
{
    const qn_csv_row *header = &table->rows[table->header].row;
    if (header->fault)
        return qn_error(err, QUERN_FAILED,
                        "the header has a quote that is not closed, or not at "
                        "the end of its cell");
    if (memchr(header->text.data, '\0', header->text.size))
        return qn_error(err, QUERN_FAILED,
                        "the header holds NUL bytes; if this is UTF-16, give --encoding UTF-16LE");
    quern_value *cells;
    QN_TRY(load_cells(self, &table->dialect, header, &cells, err));
    heading.is_padded = table->dialect.is_padded = is_padded(&table->dialect, cells, header->count);
    qn_csv_row row = qn_csv_scan(&table->dialect, header->text, true, NULL, 0);
    QN_TRY(load_cells(self, &table->dialect, &row, &cells, err));
    heading.header = row.text;
    heading.count = row.count;
    qn_heading_save(&heading, out);
    for (size_t i = 0; i < row.count; i++)
        qn_column_save(cells[i].bytes, QUERN_BYTES, out);
    return QUERN_OK;
}

static void save_numbers(qn_heading heading, qn_wire *out)
{
    qn_heading_save(&heading, out);
    for (size_t i = 1; i <= heading.count; i++) {
        char room[QN_NUMBER_TEXT_BYTES];
        qn_column_save(qn_value_text(&(quern_value){QUERN_INT, .integer = (int64_t)i}, room),
                       QUERN_BYTES, out);
    }
}

static quern_status pass_separator_line(head *self, qn_window *window, qn_opening *opening,
                                        char *separator, quern_error *err)
{
    QN_TRY(qn_peek_lines(self->reading, window, 1, &self->sample, err));
    size_t skipped = take_separator_line(self->sample.text, separator);
    qn_window_consume(window, skipped);
    opening->head_lines += skipped != 0;
    return QUERN_OK;
}

static void pass_header(const shape *table, qn_window *window, qn_opening *opening)
{
    const sampled_row *header = &table->rows[table->header];
    qn_window_consume(window, header->offset + header->row.size);
    opening->head_lines += header->lines_before + header->row.lines;
}

static quern_status read_head(head *self, qn_window *window, qn_opening *opening, quern_error *err)
{
    char separator[2] = {0};
    QN_TRY(qn_given_separator(self->reading->options, separator, err));
    QN_TRY(pass_separator_line(self, window, opening, separator, err));
    if (!*separator && opening->format == &qn_tsv_format)
        *separator = '\t';

    shape table;
    QN_TRY(qn_skip_blank_lines(self->reading, window, opening, err));
    QN_TRY(find_shape(self, window, *separator ? separator : SEPARATORS, &table, err));
    qn_heading heading = {opening->input, table.dialect.separator, table.dialect.line_end,
                          .is_numbered = self->reading->options->no_header};
    if (table.row_count == 0 || heading.is_numbered) {
        heading.count = table.row_count ? table.rows[0].row.count : 0;
        save_numbers(heading, &opening->layout);
        return QUERN_OK;
    }
    QN_TRY(save_names(self, &table, heading, &opening->layout, err));
    pass_header(&table, window, opening);
    return QUERN_OK;
}

quern_status qn_csv_read_head(const qn_reading *reading, qn_window *window, qn_opening *opening,
                              quern_error *err)
{
    head self = {reading, opening, .cells = {.budget = window->memory.budget}};
    quern_status st = read_head(&self, window, opening, err);
    qn_region_release(&self.cells);
    return st;
}

/* ---- A piece of a table ---- */

/* A row that holds most of the names, but not just those in their order, heads another table. */
static quern_status is_header_of(head *self, const shape *table, const qn_heading *like,
                                 bool *is_header, quern_error *err)
{
    const qn_csv_row *row = &table->rows[table->header].row;
    quern_value *cells;
    *is_header = false;
    if (row->fault || row->size > MAX_HEADER_BYTES)
        return QUERN_OK;
    QN_TRY(load_cells(self, &table->dialect, row, &cells, err));
    size_t in_place = 0, anywhere = 0;
    for (size_t i = 0; i < like->count; i++) {
        quern_bytes name = quern_text(like->columns[i].name);
        in_place += i < row->count && qn_names_are_alike(cells[i].bytes, name);
        anywhere += name.size && column_named(cells, row->count, name) < row->count;
    }
    *is_header = in_place == like->count && row->used <= like->count;
    if (*is_header || 2 * anywhere <= like->count)
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED, "this header is not that of the --like file: %s",
                    qn_excerpt_of(row->text).text);
}

static quern_status read_piece_head(head *self, qn_window *window, qn_opening *opening,
                                    qn_heading like, quern_error *err)
{
    QN_TRY(pass_separator_line(self, window, opening, &like.separator, err));
    QN_TRY(qn_peek_lines(self->reading, window, SAMPLE_LINES, &self->sample, err));
    like.input = opening->input;
    if (like.line_end == '\r') /* which the other system may have changed */
        like.line_end = self->sample.line_end;
    qn_heading_save(&like, &opening->layout);
    for (size_t i = 0; i < like.count; i++)
        qn_column_save(quern_text(like.columns[i].name), QUERN_BYTES, &opening->layout);

    shape table = {.dialect = {like.separator, like.line_end, opening->format != &qn_tsv_format,
                               like.is_padded}};
    sample_rows(self, &table);
    if (like.is_numbered || table.row_count == 0)
        return QUERN_OK;
    bool is_header;
    QN_TRY(choose_header(self, &table, err));
    QN_TRY(is_header_of(self, &table, &like, &is_header, err));
    if (is_header)
        pass_header(&table, window, opening);
    return QUERN_OK;
}

quern_status qn_csv_read_piece_head(const qn_reading *reading, qn_window *window,
                                    qn_opening *opening, qn_heading like, quern_error *err)
{
    head self = {reading, opening, .cells = {.budget = window->memory.budget}};
    quern_status st = read_piece_head(&self, window, opening, like, err);
    qn_region_release(&self.cells);
    return st;
}

/* ---- Which format ---- */

static bool all_rows_agree(const shape *table)
{
    return table->width > 1 && table->agreeing > 1 &&
           table->agreeing >= table->row_count - table->header;
}

/* A job that wants other fields is told which columns there are instead. One that wants none takes
 * a table only if there is no doubt. */
static bool is_plain_text(const head *self, const shape *table)
{
    const qn_reading *reading = self->reading;
    if (table->has_names || reading->options->no_header || reading->job->records == QUERN_ROWS)
        return false;
    for (size_t i = 0; i < reading->field_count; i++)
        if (strcmp(reading->fields[i].name, QN_LINE_COLUMN) != 0)
            return false;
    return reading->field_count || !all_rows_agree(table);
}

/* R and some exports put quotes around all text, names too, in a file with tabs. */
static bool quotes_all_names(const shape *table)
{
    const qn_csv_row *header = &table->rows[table->header].row;
    quern_bytes rest = header->text;
    while (rest.size && *rest.data == '"')
        qn_take_until(&rest, '\t');
    return rest.size == 0 && header->count > 1 && !header->fault;
}

/* A name that ends in .tsv gives way only to a header that cannot be TSV. */
static const qn_format *format_of_shape(const head *self, const shape *table, bool is_named_tsv)
{
    if (!is_named_tsv && is_plain_text(self, table))
        return &qn_text_format;
    if (table->row_count == 0)
        return is_named_tsv ? &qn_tsv_format : &qn_csv_format;
    if (table->dialect.separator == '\t')
        return !self->reading->options->no_header && quotes_all_names(table) ? &qn_csv_format
                                                                             : &qn_tsv_format;
    bool has_tabs = memchr(self->sample.text.data, '\t', self->sample.text.size) != NULL;
    bool is_cut = !self->reading->options->no_header && table->rows[table->header].row.count > 1 &&
                  (table->has_names || (self->reading->field_count == 0 && all_rows_agree(table)));
    return is_named_tsv && (has_tabs || !is_cut) ? &qn_tsv_format : &qn_csv_format;
}

quern_status qn_csv_choose_format(const qn_reading *reading, qn_window *window, qn_opening *opening,
                                  quern_error *err)
{
    char separator;
    QN_TRY(qn_given_separator(reading->options, &separator, err));
    bool is_named_tsv = opening->format == &qn_tsv_format;
    opening->format =
        separator == '\t' || (separator && is_named_tsv) ? &qn_tsv_format : &qn_csv_format;
    if (separator)
        return QUERN_OK;
    head self = {reading, opening, .cells = {.budget = window->memory.budget}};
    shape table;
    quern_status st = find_shape(&self, window, SEPARATORS, &table, err);
    if (st == QUERN_OK)
        opening->format = format_of_shape(&self, &table, is_named_tsv);
    qn_region_release(&self.cells);
    return st;
}

/* The start of a table, as people save it: perhaps a `sep=;` line, comments, titles and empty rows,
 * and then the header. separator.c and header.c weigh the readings. This file takes the one that is
 * clear, or says which option would settle the doubt.
 *
 * It looks at a fixed number of lines, and never at what a read happened to bring, so a pipe gives
 * the same answer as a file. */
#include "records/describe/table.h"

#include "base/escapes.h"
#include "base/number.h"
#include "base/take.h"
#include "records/describe/decimal_mark.h"
#include "records/describe/separator.h"
#include "records/parsers/aligned.h"
#include "records/parsers/markdown.h"

#include <inttypes.h>

enum { QUICK_LINES = 2, SAMPLE_LINES = 2 * QN_SAMPLE_ROWS };
#define DECIMAL_MARK_BYTES QN_MIB

typedef struct table {
    const qn_reading *reading;
    qn_window *window;
    qn_opening *opening;
    qn_table_hints hints;
    qn_first_lines lines;  /* after the preamble */
    size_t preamble_bytes; /* lines before those that surely are no rows */
    size_t preamble_lines;
    qn_table_guess guess;
    qn_region cells; /* of the row last loaded, and then their unescaped text */
} table;

quern_status qn_given_separator(const quern_options *options, qn_separator *separator,
                                quern_error *err)
{
    const char *given = options->delimiter;
    char bytes[4 * sizeof separator->bytes];
    size_t size;
    *separator = (qn_separator){0};
    if (!given)
        return QUERN_OK;
    given = strcmp(given, "tab") == 0 ? "\t" : given;
    if (strlen(given) > sizeof bytes || !qn_unescape(given, bytes, &size) ||
        size > sizeof separator->bytes || memchr(bytes, '"', size) || memchr(bytes, '\r', size) ||
        memchr(bytes, '\n', size))
        return qn_error(err, QUERN_USAGE,
                        "-d '%s': give up to %zu bytes, such as ';', '\\t', '\\x01' or '::', with "
                        "no quote or line end",
                        qn_excerpt_of(quern_text(given)).text, sizeof separator->bytes);
    memcpy(separator->bytes, bytes, separator->size = (uint8_t)size);
    return QUERN_OK;
}

/* ---- Looking ---- */

/* Excel's `sep=;` */
static bool is_separator_line(quern_bytes line, qn_separator *separator)
{
    bool quoted = qn_take(&line, "\"");
    if ((!qn_take(&line, "sep=") && !qn_take(&line, "SEP=")) || line.size < 2)
        return false;
    char named = line.data[0];
    line = qn_skip(line, 1);
    if ((quoted && !qn_take(&line, "\"")) || qn_trimmed(line).size || strchr("\"\r\n", named))
        return false;
    if (separator->size == 0)
        *separator = qn_separator_of(named);
    return true;
}

static bool is_plainly_a_comment(quern_bytes line)
{
    return qn_take(&line, "#") && (line.size == 0 || qn_is_space(*line.data) || *line.data == '#');
}

/* Passes blank lines, and comments but for the last, which may be the header. */
static void pass_preamble(table *self)
{
    const quern_options *options = self->reading->options;
    bool passes_comments = !options->no_header && !options->skip_lines.given;
    self->preamble_bytes = self->preamble_lines = 0;
    for (quern_bytes rest = self->lines.text; rest.size; self->preamble_lines++) {
        quern_bytes line = qn_take_until(&rest, self->lines.line_end);
        if (qn_trimmed(line).size &&
            !(passes_comments && is_plainly_a_comment(line) && is_plainly_a_comment(rest)))
            break;
        self->preamble_bytes += self->lines.text.size - rest.size;
        self->lines.text = rest;
    }
}

/* Looks at `count` lines after the preamble. */
static quern_status look(table *self, size_t count, quern_error *err)
{
    for (size_t allowed = 0;; allowed = 2 * self->preamble_lines) {
        QN_TRY(qn_peek_lines(self->reading, self->window, allowed + count, &self->lines, err));
        pass_preamble(self);
        if (self->preamble_lines <= allowed)
            break;
    }
    qn_guess_table(&self->guess, &self->lines, &self->hints);
    return QUERN_OK;
}

/* A job that passes each row on at once must not keep a live stream waiting for many lines. */
static bool may_decide_early(const table *self)
{
    const quern_job *job = self->reading->job;
    return self->opening->is_stream && !job->fold && !job->reduce && !job->reads_only_fields;
}

static quern_status guess_table(table *self, quern_error *err)
{
    const qn_table_guess *guess = &self->guess;
    QN_TRY(qn_peek_lines(self->reading, self->window, 1, &self->lines, err));
    if (is_separator_line(self->lines.text, &self->hints.separator)) {
        qn_window_consume(self->window, self->lines.text.size);
        self->opening->head_lines++;
    }
    if (self->opening->description.format)
        QN_TRY(qn_skip_blank_lines(self->reading, self->window, self->opening, err));
    if (may_decide_early(self)) {
        QN_TRY(look(self, QUICK_LINES, err));
        if (guess->header.has_names && guess->header.row == 0 && guess->width > 1 &&
            guess->sample.count == QUICK_LINES && guess->misfits == 0 &&
            !qn_is_markdown_table(&self->lines, false))
            return QUERN_OK;
    }
    return look(self, SAMPLE_LINES, err);
}

/* The number in the file of a line of the sample. */
static uint64_t line_number(const table *self, size_t lines_before)
{
    return self->opening->head_lines + self->preamble_lines + lines_before + 1;
}

static const qn_sampled_row *header_row(const table *self)
{
    return &self->guess.sample.rows[self->guess.header.row];
}

/* ---- Is it a table at all? ---- */

bool qn_wants_column_besides_line(const qn_reading *reading)
{
    for (size_t i = 0; i < reading->field_count; i++)
        if (!reading->fields[i].let && strcmp(reading->fields[i].name, QN_LINE_COLUMN) != 0)
            return true;
    return false;
}

/* For a file of which neither the name nor an option says that it is a table. */
static quern_status is_plain_text(table *self, bool *is_text, quern_error *err)
{
    const quern_job *job = self->reading->job;
    qn_table_guess *guess = &self->guess;
    *is_text = false;
    if (guess->header.has_names || qn_wants_column_besides_line(self->reading))
        return QUERN_OK;
    /* Hive leaves empty files among a table's. As a table, such a file has no columns to differ. */
    const qn_schema *first = self->reading->schemas;
    if (guess->sample.count == 0 && first && first->description.format != &qn_text_format)
        return QUERN_OK;
    *is_text = self->reading->field_count || job->records != QUERN_ROWS;
    if (self->reading->field_count || guess->width == 0)
        return QUERN_OK;

    bool is_named = qn_row_is_all_names(&guess->sample, guess->header.row);
    bool heads_values = qn_row_heads_values(&guess->sample, guess->header.row);
    self->opening->has_typed_header = heads_values;
    if (guess->width > 1 && guess->misfits == 0 && guess->sample.count > guess->header.row + 1)
        *is_text =
            !is_named && !heads_values && qn_has_only_commas_of_text(header_row(self)->scan.text);
    else if (job->reads_only_fields)
        *is_text = !is_named && !(heads_values && guess->width > 1) && !guess->later_separator;
    if (!job->reads_only_fields || guess->width > 1 || guess->later_separator)
        return QUERN_OK;
    if (qn_looks_aligned(&self->lines))
        return qn_error_at_line(err, line_number(self, 0),
                                "this looks like the header of a table that is aligned with "
                                "spaces; give --format aligned, or --format lines for plain text");
    if (is_named && !heads_values)
        return qn_error_at_line(
            err, line_number(self, 0),
            "'%s' may name a column, or be a line of plain text; give --header, "
            "or --format lines",
            qn_excerpt_of(header_row(self)->scan.text).text);
    return QUERN_OK;
}

/* Sets `*other` unless the file is CSV or TSV. */
static quern_status find_other_format(table *self, const qn_format **other, quern_error *err)
{
    const quern_options *options = self->reading->options;
    bool is_unknown = !self->opening->description.format;
    bool wants_table =
        self->reading->job->records == QUERN_ROWS || qn_wants_column_besides_line(self->reading);
    *other = NULL;
    if (options->format || options->no_header)
        return QUERN_OK;
    if ((self->hints.separator.size == 0 || *self->hints.separator.bytes == '|') &&
        qn_is_markdown_table(&self->lines,
                             is_unknown && wants_table && !self->guess.header.has_names)) {
        *other = &qn_markdown_format;
        return QUERN_OK;
    }
    bool is_text = false;
    if (is_unknown && self->hints.separator.size == 0 && !options->header && !options->backslash)
        QN_TRY(is_plain_text(self, &is_text, err));
    *other = is_text ? &qn_text_format : NULL;
    return QUERN_OK;
}

/* ---- Doubts ---- */

static qn_excerpt separator_shown(char separator)
{
    return qn_excerpt_of(qn_bytes(&separator, 1));
}

static quern_status refuse_other_separators(const table *self, quern_error *err)
{
    const qn_table_guess *guess = &self->guess;
    uint64_t line = line_number(self, header_row(self)->lines_before);
    uint64_t rival_line = line_number(self, guess->rival_line);
    if (guess->rival_separator)
        return qn_error_at_line(err, line,
                                "the cells may be separated by '%s' or by '%s'; say which with -d",
                                separator_shown(*guess->sample.dialect.separator.bytes).text,
                                separator_shown(guess->rival_separator).text);
    if (guess->later_separator)
        return qn_error_at_line(
            err, line,
            "this may be a title, above a table with '%s' that starts in line %" PRIu64
            ", or the start of a file of one column; give --skip-lines %" PRIu64
            " for the first, or for the second -d with a separator that is not in the file",
            separator_shown(guess->later_separator).text, rival_line, rival_line - 1);
    return QUERN_OK;
}

static quern_status refuse_doubts(table *self, quern_error *err)
{
    const quern_options *options = self->reading->options;
    qn_table_guess *guess = &self->guess;
    const qn_csv_row *header = &header_row(self)->scan;
    uint64_t line = line_number(self, header_row(self)->lines_before);
    uint64_t rival_line = line_number(self, guess->rival_line);
    QN_TRY(refuse_other_separators(self, err));
    if (*guess->sample.dialect.separator.bytes == ' ' &&
        guess->sample.dialect.separator.size == 1 && header->filled < header->used &&
        qn_looks_aligned(&self->lines))
        return qn_error_at_line(err, line,
                                "runs of spaces line the columns up; give --format aligned in "
                                "place of -d");
    bool is_data = !options->no_header && !options->header && !guess->header.has_row_names &&
                   qn_row_is_data(&guess->sample, guess->header.row, self->hints.wanted);
    if (guess->header.rival)
        return qn_error_at_line(err, line,
                                "the table may start here or in line %" PRIu64
                                "; give --skip-lines %" PRIu64 " or --skip-lines %" PRIu64 "%s",
                                rival_line, line - 1, rival_line - 1,
                                is_data ? ", and --no-header if it starts with data" : "");
    if (is_data)
        return qn_error_at_line(
            err, line,
            "this row looks like data, and not like a header: %s; --no-header "
            "numbers the columns, and --header takes it for their names%s",
            qn_excerpt_of(header->text).text,
            self->opening->description.format ? "" : "; --format lines reads plain text");
    return QUERN_OK;
}

static quern_status check_header(const table *self, quern_error *err)
{
    const qn_csv_row *header = &header_row(self)->scan;
    uint64_t line = line_number(self, header_row(self)->lines_before);
    if (header->fault && memmem(header->text.data, header->text.size, "\" \"", 3))
        return qn_error_at_line(err, line, "spaces seem to separate the cells; give -d ' '");
    if (header->fault)
        return qn_error_at_line(err, line,
                                "the header has a quote that is not closed, or not at the end of "
                                "its cell; if the line is no header, --skip-lines leaves it out");
    if (memchr(header->text.data, '\0', header->text.size) &&
        *self->guess.sample.dialect.separator.bytes != '\0')
        return qn_error_at_line(
            err, line, "the header holds NUL bytes; if this is UTF-16, give --encoding UTF-16LE");
    if (header->size > QN_MAX_HEADER_BYTES)
        return qn_error_at_line(err, line, "the header is over 1 MiB long; is --no-header needed?");
    return QUERN_OK;
}

/* ---- The description ---- */

/* Scans the row again, since the dialect may have changed. */
static quern_status load_cells(table *self, const qn_dialect *dialect, qn_csv_row *row,
                               quern_value **cells, quern_error *err)
{
    size_t count = qn_csv_scan(dialect, row->text, true, NULL, 0).count;
    QN_TRY(qn_region_reserve(&self->cells, count * sizeof **cells + row->text.size + 1, err));
    *cells = (quern_value *)(void *)self->cells.data;
    *row = qn_csv_scan(dialect, row->text, true, *cells, count);
    qn_csv_unescape(dialect, row, *cells, count, (char *)(*cells + count));
    return QUERN_OK;
}

/* A header like `a, b, c` shows that the writer put a space after each separator. */
static bool is_padded(const qn_csv_row *header, const quern_value *names)
{
    size_t spaced = 1;
    while (spaced < header->count && names[spaced].bytes.size && *names[spaced].bytes.data == ' ' &&
           !qn_csv_is_quoted(header, &names[spaced]))
        spaced++;
    return header->count > 1 && spaced == header->count;
}

/* The first rows may hold only whole amounts, so a doubt is worth a longer look. */
static quern_status find_decimal_comma(table *self, quern_error *err)
{
    qn_description *description = &self->opening->description;
    size_t start = header_row(self)->offset;
    qn_decimal_mark mark = qn_decimal_mark_of(&description->dialect,
                                              qn_skip(self->lines.text, start), self->lines.is_all);
    if (mark == QN_MARK_UNCLEAR && !self->lines.is_all && !may_decide_early(self)) {
        start += self->preamble_bytes;
        QN_TRY(qn_window_require(self->window, start + DECIMAL_MARK_BYTES, err));
        QN_TRY(look(self, SAMPLE_LINES, err)); /* the window may have moved */
        quern_bytes rows = qn_skip(self->window->bytes, start);
        rows.size = qn_min(rows.size, DECIMAL_MARK_BYTES);
        mark = qn_decimal_mark_of(&description->dialect, rows, rows.size < DECIMAL_MARK_BYTES);
    }
    description->shows_decimal_comma = mark == QN_MARK_COMMA;
    return QUERN_OK;
}

/* sqlcmd draws dashes under each name, just as many as the name is long. */
static bool underlines(const qn_csv_row *row, const qn_csv_row *header, char separator)
{
    if (row->text.size != header->text.size || !memmem(row->text.data, row->text.size, "--", 2))
        return false;
    for (size_t i = 0; i < row->text.size; i++)
        if (row->text.data[i] != (header->text.data[i] == separator ? separator : '-'))
            return false;
    return true;
}

static void pass_header(table *self)
{
    const qn_row_sample *sample = &self->guess.sample;
    const qn_sampled_row *header = header_row(self);
    self->opening->description.header_line = line_number(self, header->lines_before);
    if (self->guess.header.row + 1 < sample->count &&
        underlines(&header[1].scan, &header->scan, *sample->dialect.separator.bytes))
        header++;
    qn_window_consume(self->window, self->preamble_bytes + header->offset + header->scan.size);
    self->opening->head_lines += self->preamble_lines + header->lines_before + header->scan.lines;
}

static quern_status describe_named_columns(table *self, quern_error *err)
{
    qn_description *description = &self->opening->description;
    qn_dialect *dialect = &description->dialect;
    qn_csv_row header = header_row(self)->scan;
    quern_value *names;
    QN_TRY(check_header(self, err));
    QN_TRY(load_cells(self, dialect, &header, &names, err));
    dialect->is_padded = is_padded(&header, names);
    QN_TRY(load_cells(self, dialect, &header, &names, err));
    description->header = header.text;
    description->count = header.count + self->guess.header.has_row_names;
    pass_header(self);
    qn_opening_save(self->opening);
    if (self->guess.header.has_row_names)
        qn_column_save(quern_text(""), QUERN_BYTES, &self->opening->layout);
    for (size_t i = 0; i < header.count; i++)
        qn_column_save(names[i].bytes, QUERN_BYTES, &self->opening->layout);
    return QUERN_OK;
}

static quern_status describe(table *self, quern_error *err)
{
    const quern_options *options = self->reading->options;
    qn_description *description = &self->opening->description;
    const qn_format *other;
    QN_TRY(qn_given_separator(options, &self->hints.separator, err));
    QN_TRY(guess_table(self, err));
    QN_TRY(find_other_format(self, &other, err));
    if (other) {
        description->format = other;
        return QUERN_OK;
    }
    if (self->guess.sample.count)
        QN_TRY(refuse_doubts(self, err));
    description->dialect = self->guess.sample.dialect;
    description->format =
        description->dialect.quoting == QN_CSV_QUOTES ? &qn_csv_format : &qn_tsv_format;
    description->is_numbered = options->no_header;
    description->refuses_totals = !options->footer.given;
    if (self->guess.sample.count && !options->thousands && !options->decimal_comma)
        QN_TRY(find_decimal_comma(self, err));
    if (self->guess.sample.count && !options->no_header)
        return describe_named_columns(self, err);
    description->count = self->guess.sample.count ? header_row(self)->scan.count : 0;
    qn_opening_save(self->opening);
    qn_numbered_columns_save(description->count, &self->opening->layout);
    return QUERN_OK;
}

static void init_table(table *self, const qn_reading *reading, qn_window *window,
                       qn_opening *opening)
{
    const qn_format *format = opening->description.format;
    self->reading = reading;
    self->window = window;
    self->opening = opening;
    self->hints =
        (qn_table_hints){{reading, opening->description.input, opening->description.folders},
                         .is_csv = format == &qn_csv_format,
                         .is_tsv = format == &qn_tsv_format,
                         .format_is_given = reading->options->format != NULL};
    self->cells = (qn_region){.budget = window->memory.budget};
}

quern_status qn_describe_table(const qn_reading *reading, qn_window *window, qn_opening *opening,
                               quern_error *err)
{
    table self;
    init_table(&self, reading, window, opening);
    quern_status st = describe(&self, err);
    qn_region_release(&self.cells);
    return st;
}

/* ---- A fragment of a table ---- */

static bool has_cell_like(const quern_value *cells, size_t count, quern_bytes name)
{
    while (count && !qn_names_are_alike(cells[count - 1].bytes, name))
        count--;
    return count > 0;
}

/* A row that holds most of the names, but not just those in their order, heads another table. */
static quern_status is_header_of(table *self, const qn_description *like, bool *is_header,
                                 quern_error *err)
{
    qn_csv_row row = header_row(self)->scan;
    quern_value *cells;
    *is_header = quern_equal(row.text, like->header);
    if (*is_header || row.fault || row.size > QN_MAX_HEADER_BYTES)
        return QUERN_OK;
    QN_TRY(load_cells(self, &like->dialect, &row, &cells, err));
    size_t in_place = 0, anywhere = 0;
    for (size_t i = 0; i < like->count; i++) {
        quern_bytes name = quern_text(like->columns[i].name);
        bool is_in_place = i < row.count && qn_names_are_alike(cells[i].bytes, name);
        in_place += is_in_place;
        anywhere += name.size && (is_in_place || has_cell_like(cells, row.count, name));
    }
    *is_header = in_place == like->count && row.used <= like->count;
    if (*is_header || 2 * anywhere <= like->count)
        return QUERN_OK;
    return qn_error(err, QUERN_FAILED, "this header is not that of the --like file: %s",
                    qn_excerpt_of(row.text).text);
}

static quern_status describe_fragment(table *self, const qn_description *like, quern_error *err)
{
    qn_description *description = &self->opening->description;
    self->hints.separator = like->dialect.separator;
    QN_TRY(guess_table(self, err));
    description->dialect = like->dialect;
    if (like->dialect.line_end == '\r') /* which the other system may have changed */
        description->dialect.line_end = self->lines.line_end;
    /* A fragment may end before the rows that would show its first line to be a title. */
    const qn_row_sample *sample = &self->guess.sample;
    for (size_t row = 0; row < sample->count && row <= like->skipped_lines; row++)
        if (quern_equal(sample->rows[row].scan.text, like->header))
            self->guess.header.row = row;
    bool is_header = false;
    if (!like->is_numbered && self->guess.sample.count)
        QN_TRY(is_header_of(self, like, &is_header, err));
    if (is_header)
        pass_header(self);
    description->is_numbered = like->is_numbered;
    description->shows_decimal_comma = like->shows_decimal_comma;
    description->header = like->header;
    description->count = like->count;
    qn_opening_save(self->opening);
    for (size_t i = 0; i < like->count; i++)
        qn_column_save(quern_text(like->columns[i].name), QUERN_BYTES, &self->opening->layout);
    return QUERN_OK;
}

quern_status qn_describe_table_fragment(const qn_reading *reading, qn_window *window,
                                        qn_opening *opening, const qn_description *like,
                                        quern_error *err)
{
    table self;
    init_table(&self, reading, window, opening);
    quern_status st = describe_fragment(&self, like, err);
    qn_region_release(&self.cells);
    return st;
}

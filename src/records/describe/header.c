/* Finding the header among titles, account lines and comments.
 *
 * The first row is the header unless a later one shows that it starts the table: it has words above
 * numbers, or an empty row or a comment sets it apart. The rows above it are then left out, but
 * only if none of them can be data. If they might be, both rows are reported, and the caller
 * refuses the file. The names that the job wants settle most such doubts. Taking just any row that
 * holds those names would be simpler, but would make a header of a data row when one is mistyped.
 */
#include "records/describe/header.h"

#include "base/take.h"
#include "records/folders.h"
#include "records/format.h"

typedef enum verdict { KEEP, MOVE, DOUBT } verdict;

/* What lies below a row that is taken for the header. */
typedef struct body {
    size_t rows, fitting;
    qn_column_set numbers, times, addresses, years; /* columns that mostly hold those */
    qn_column_set fractions;                        /* that have any */
    qn_column_set values;                           /* the first three together */
    size_t full_rows;                               /* with no empty cell */
} body;

static const qn_csv_row *scan_of(const qn_row_sample *sample, size_t row)
{
    return &sample->rows[row].scan;
}

static qn_column_set first_columns(size_t count)
{
    return count < QN_SAMPLE_COLUMNS ? ((qn_column_set)1 << count) - 1 : UINT64_MAX;
}

/* Adds one to `votes` for each column that is `with`, and takes one for each that is `against`. */
static void vote(int *votes, qn_column_set with, qn_column_set against)
{
    while (with)
        votes[qn_take_bit(&with)]++;
    while (against)
        votes[qn_take_bit(&against)]--;
}

static qn_column_set winners(const int *votes)
{
    qn_column_set columns = 0;
    for (size_t i = 0; i < QN_SAMPLE_COLUMNS; i++)
        columns |= (qn_column_set)(votes[i] > 0) << i;
    return columns;
}

static body body_of(qn_row_sample *sample, size_t header)
{
    enum { TYPED_ROWS = 24 };
    int numbers[QN_SAMPLE_COLUMNS] = {0}, times[QN_SAMPLE_COLUMNS] = {0},
        addresses[QN_SAMPLE_COLUMNS] = {0}, years[QN_SAMPLE_COLUMNS] = {0};
    body below = {.rows = sample->count - header - 1};
    for (size_t row = header + 1; row < sample->count; row++) {
        if (!qn_row_fits(scan_of(sample, row), scan_of(sample, header)))
            continue;
        below.full_rows += scan_of(sample, row)->filled >= scan_of(sample, header)->count;
        if (++below.fitting > TYPED_ROWS)
            continue;
        const qn_cell_kinds *kinds = qn_sampled_kinds(sample, row);
        vote(numbers, kinds->numbers, kinds->text);
        vote(times, kinds->times, kinds->text);
        vote(addresses, kinds->addresses, kinds->text);
        vote(years, kinds->years, kinds->text | (kinds->numbers & ~kinds->years));
        below.fractions |= kinds->fractions;
    }
    below.numbers = winners(numbers);
    below.times = winners(times);
    below.addresses = winners(addresses);
    below.years = winners(years);
    below.values = below.numbers | below.times | below.addresses;
    return below;
}

/* ---- What one row looks like ---- */

static bool years_run_in_order(const qn_row_sample *sample, size_t row, qn_column_set years)
{
    quern_value cells[QN_SAMPLE_COLUMNS];
    qn_sampled_cells(sample, row, cells);
    bool rises = false, falls = false;
    for (quern_bytes last = cells[qn_take_bit(&years)].bytes; years;) {
        quern_bytes year = cells[qn_take_bit(&years)].bytes;
        int order = quern_compare(qn_trimmed(year), qn_trimmed(last));
        rises |= order > 0;
        falls |= order < 0;
        last = year;
    }
    return rises != falls;
}

/* Columns in which the row has a name above values. Years in order and dates can be names. */
static qn_column_set names_above_values(qn_row_sample *sample, size_t row, const body *below)
{
    const qn_cell_kinds *kinds = qn_sampled_kinds(sample, row);
    qn_column_set years = kinds->years & below->numbers & ~below->years;
    bool years_are_names =
        years && (qn_count_columns(years) > 1 ? years_run_in_order(sample, row, years)
                                              : (years & below->fractions) != 0);
    return (kinds->text & below->values) | (kinds->times & below->numbers & ~below->times) |
           (years_are_names && (kinds->numbers & ~years) == 0 ? years : 0);
}

static bool looks_like_data(qn_row_sample *sample, size_t row, const body *below)
{
    qn_column_set values = qn_values_in(qn_sampled_kinds(sample, row));
    if (below->fitting == 0)
        return (values & ~qn_sampled_kinds(sample, row)->years) != 0;
    return (values & below->values) && !names_above_values(sample, row, below);
}

bool qn_row_heads_values(qn_row_sample *sample, size_t row)
{
    body below = body_of(sample, row);
    return names_above_values(sample, row, &below) != 0;
}

bool qn_row_is_all_names(qn_row_sample *sample, size_t row)
{
    return qn_sampled_kinds(sample, row)->names == first_columns(scan_of(sample, row)->count);
}

bool qn_has_only_commas_of_text(quern_bytes text)
{
    bool has_any = false;
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] != ',')
            continue;
        char next = (char)(i + 1 < text.size ? text.data[i + 1] : 0);
        if (next != ' ' && !(i && qn_is_digit(text.data[i - 1]) && qn_is_digit(next)))
            return false;
        has_any = true;
    }
    return has_any;
}

/* Not "#1 kiosk", nor a column called "#". */
static bool is_comment(const qn_row_sample *sample, size_t row, const qn_csv_row *header)
{
    quern_bytes text = scan_of(sample, row)->text;
    return qn_take(&text, "#") && (!qn_row_fits(scan_of(sample, row), header) ||
                                   qn_take(&text, " ") || qn_take(&text, "#"));
}

/* One cell, perhaps padded to the table's width. */
static bool is_lone(const qn_csv_row *row)
{
    return row->used <= 1 || (row->filled == 1 && row->count > 2);
}

/* As in "Region:,North". */
static bool starts_with_label(const qn_row_sample *sample, size_t row)
{
    quern_value cells[QN_SAMPLE_COLUMNS];
    qn_sampled_cells(sample, row, cells);
    return qn_ends_with(qn_trimmed(cells[0].bytes), quern_text(":"));
}

/* As a tab does in quotes that do not count. */
static bool cuts_quoted_cell(const qn_row_sample *sample, size_t row)
{
    quern_value cells[QN_SAMPLE_COLUMNS];
    size_t count = qn_sampled_cells(sample, row, cells);
    for (size_t i = 0; i < count; i++)
        if (qn_starts_with(cells[i].bytes, quern_text("\"")) &&
            qn_count_byte(cells[i].bytes, '"') % 2)
            return true;
    return false;
}

/* R leaves out the name of the first column, which holds the rows' own names. Without quotes and
 * with commas it is more likely that a comma in a cell has not been quoted. */
static bool has_row_names(qn_row_sample *sample, size_t header)
{
    size_t count = scan_of(sample, header)->count;
    bool is_quoted = qn_sampled_kinds(sample, header)->quoted == first_columns(count);
    bool uses_last_cell = false;
    if (!is_quoted && (count < 2 || *sample->dialect.separator.bytes == ','))
        return false;
    quern_bytes names[QN_SAMPLE_ROWS];
    for (size_t row = header + 1; row < sample->count; row++) {
        quern_value cells[QN_SAMPLE_COLUMNS];
        if (scan_of(sample, row)->count != count + 1 || cuts_quoted_cell(sample, row))
            return false;
        qn_sampled_cells(sample, row, cells);
        names[row] = cells[0].bytes;
        for (size_t other = header + 1; other < row; other++)
            if (quern_equal(names[other], names[row]))
                return false;
        if (is_quoted && !qn_csv_is_quoted(scan_of(sample, row), &cells[0]))
            return false;
        uses_last_cell |= scan_of(sample, row)->used > count;
    }
    /* A title above a table that is one column wider has this shape too. */
    return uses_last_cell && !sample->rows[header + 1].follows_gap &&
           !qn_row_heads_values(sample, header + 1) &&
           (count > 1 || !qn_row_is_all_names(sample, header + 1) ||
            !memchr(scan_of(sample, header)->text.data, ' ', scan_of(sample, header)->text.size));
}

/* ---- Whether a later row takes over ---- */

/* The rows from the header so far up to a later row that might replace it. */
typedef struct contest {
    qn_row_sample *sample;
    size_t old, new;
    body below;            /* the new row */
    size_t named_columns;  /* in which that has a name above values */
    bool names_all_values; /* and it has one above each column of values */
    bool is_data, has_gap;

    /* Of the rows above it */
    bool all_comments, all_lone, all_narrow;
    size_t data_rows; /* that would be sound rows of the new table, with values in their places */
    size_t fullest;
} contest;

static contest contest_of(qn_row_sample *sample, size_t old, size_t new)
{
    contest c = {sample,
                 old,
                 new,
                 body_of(sample, new),
                 .has_gap = sample->rows[new].follows_gap,
                 .all_comments = true,
                 .all_lone = true,
                 .all_narrow = true};
    qn_column_set named = names_above_values(sample, new, &c.below);
    /* The names must stand right above the values, and not above more lines of a title. */
    if (qn_sampled_kinds(sample, new + 1)->text & named & ~qn_sampled_kinds(sample, new)->times)
        named &= ~qn_sampled_kinds(sample, new + 1)->text;
    c.names_all_values = named && named == c.below.values;
    c.named_columns =
        c.names_all_values || 2 * qn_count_columns(named) > qn_count_columns(c.below.values)
            ? qn_count_columns(named)
            : 0;
    c.is_data = !c.named_columns && (qn_values_in(qn_sampled_kinds(sample, new)) & c.below.values);
    for (size_t row = old; row < new; row++) {
        const qn_csv_row *above = scan_of(sample, row);
        if (is_comment(sample, row, scan_of(sample, new)))
            continue;
        c.all_comments = false;
        c.all_lone &= is_lone(above);
        c.all_narrow &= above->count == 1;
        c.fullest = qn_max(c.fullest, above->filled);
        c.data_rows +=
            qn_row_fits(above, scan_of(sample, new)) && c.below.values &&
            (qn_values_in(qn_sampled_kinds(sample, row)) & c.below.values) == c.below.values &&
            !starts_with_label(sample, row);
    }
    return c;
}

/* The last comment may be the header, as in "# x,y". */
static verdict judge_after_comments(const contest *c)
{
    const qn_csv_row *last = scan_of(c->sample, c->new - 1);
    bool could_be_header = qn_row_fits(scan_of(c->sample, c->new), last);
    if (is_comment(c->sample, c->new, scan_of(c->sample, c->new + 1)))
        return c->named_columns || !qn_has_only_commas_of_text(scan_of(c->sample, c->new)->text)
                   ? MOVE
                   : KEEP;
    if (c->is_data && could_be_header)
        return c->new == c->old + 1 ? KEEP : DOUBT;
    return c->named_columns || c->has_gap || !could_be_header ||
                   qn_has_only_commas_of_text(last->text)
               ? MOVE
               : DOUBT;
}

/* These may be titles, or the start of a file of one column whose later cells hold separators. */
static verdict judge_after_bare_lines(const contest *c)
{
    const qn_csv_row *first = scan_of(c->sample, c->old), *new = scan_of(c->sample, c->new);
    bool has_words = memchr(first->text.data, ' ', first->text.size) != NULL;
    bool all_fit = c->below.fitting == c->below.rows;
    bool is_named = qn_row_is_all_names(c->sample, c->new);
    if (c->named_columns && (c->has_gap || has_words || (is_named && c->below.fitting > 1)))
        return MOVE;
    if (!c->is_data && all_fit && is_named &&
        (c->has_gap || (has_words && new->count > 2 && c->below.rows > 1 &&
                        !qn_has_only_commas_of_text(new->text))))
        return MOVE;
    return 2 * (c->below.fitting + 1) > c->sample->count - c->old || c->has_gap ? DOUBT : KEEP;
}

/* These may be titles, or a header and rows whose other cells are empty. */
static verdict judge_after_padded_lines(const contest *c)
{
    const qn_csv_row *new = scan_of(c->sample, c->new);
    bool is_full = new->filled == new->count && 2 * c->below.full_rows > c->below.fitting;
    if (c->is_data)
        return KEEP;
    if (c->has_gap || (c->named_columns && (c->below.fitting > 1 || c->new == c->old + 1)) ||
        (is_full && new->count > 2 && qn_row_is_all_names(c->sample, c->new)))
        return MOVE;
    return is_full && c->new == c->old + 1 ? DOUBT : KEEP;
}

/* The old row is a good header too, so the new one has to be a very good one. */
static verdict judge_after_a_header(const contest *c)
{
    const qn_csv_row *old = scan_of(c->sample, c->old), *new = scan_of(c->sample, c->new);
    if (!qn_row_fits(new, old)) {
        if (c->has_gap)
            return c->new - c->old < 4 || !qn_row_heads_values(c->sample, c->old) ? MOVE : DOUBT;
        return c->named_columns && !qn_row_heads_values(c->sample, c->old) ? MOVE : KEEP;
    }
    if (!c->names_all_values || !qn_row_is_all_names(c->sample, c->new) ||
        c->below.fitting < (c->has_gap ? 2 : 3))
        return KEEP;
    bool is_striking = c->has_gap ? c->named_columns > 1 || c->data_rows == 0
                                  : c->named_columns > 1 && c->data_rows == 0;
    return is_striking ? DOUBT : KEEP;
}

static bool could_be_header(const contest *c)
{
    const qn_csv_row *old = scan_of(c->sample, c->old), *next = scan_of(c->sample, c->old + 1);
    const qn_cell_kinds *kinds = qn_sampled_kinds(c->sample, c->old);
    bool lacks_names = old->count >= scan_of(c->sample, c->new)->count &&
                       old->filled + 1 < scan_of(c->sample, c->new)->filled;
    return qn_row_fits(next, old) && !lacks_names && !starts_with_label(c->sample, c->old) &&
           (qn_values_in(kinds) & ~kinds->years) == 0;
}

static verdict judge(qn_row_sample *sample, size_t old, size_t new)
{
    const qn_csv_row *row = scan_of(sample, new);
    if (row->fault || row->filled + (row->count == 2 && row->used == 2) < 2 ||
        !qn_row_fits(scan_of(sample, new + 1), row) ||
        quern_equal(row->text, scan_of(sample, old)->text))
        return KEEP;
    contest c = contest_of(sample, old, new);
    if (c.below.fitting < 2 && c.below.rows > 3)
        return KEEP;
    if (c.all_comments)
        return judge_after_comments(&c);
    if (c.all_lone)
        return c.all_narrow ? judge_after_bare_lines(&c) : judge_after_padded_lines(&c);
    if (c.is_data || (!c.named_columns && !(c.has_gap && row->filled > c.fullest)))
        return KEEP;
    if (could_be_header(&c))
        return judge_after_a_header(&c);
    if (c.has_gap)
        return c.data_rows < 4 ? MOVE : DOUBT;
    if (c.data_rows)
        return c.names_all_values && c.data_rows < 3 && !qn_row_heads_values(sample, old) ? DOUBT
                                                                                          : KEEP;
    return row->filled > c.fullest || starts_with_label(sample, old) ||
                   !qn_row_fits(row, scan_of(sample, old))
               ? MOVE
               : DOUBT;
}

/* ---- The job's names ---- */

/* It scans some cells at a time, so that a wide header needs no memory. */
static bool holds_name(const qn_row_sample *sample, size_t row, quern_bytes name)
{
    const qn_csv_row *scan = scan_of(sample, row);
    quern_bytes rest = scan->text;
    for (size_t left = scan->count; left;) {
        quern_value cells[QN_SAMPLE_COLUMNS + 1];
        qn_csv_row part = qn_csv_scan(&sample->dialect, rest, true, cells, QN_COUNT_OF(cells));
        size_t count = qn_min(part.count, QN_SAMPLE_COLUMNS);
        for (size_t i = 0; i < count; i++)
            if (qn_names_are_alike(cells[i].bytes, name))
                return true;
        left = part.count - count;
        if (left)
            rest = qn_skip(rest, (size_t)(cells[count].bytes.data - rest.data) -
                                     qn_csv_is_quoted(&part, &cells[count]));
    }
    return false;
}

typedef enum naming { LACKS_NAMES, HAS_NUMBERS, HAS_NAMES } naming;

static bool is_folder_name(quern_bytes folders, quern_bytes name)
{
    for (quern_bytes folder_name, value; qn_take_folder(&folders, &folder_name, &value);)
        if (qn_names_are_alike(folder_name, name))
            return true;
    return false;
}

/* A job that wants column 1 has probably been given a file without a header, so finding a 1 in a
 * row says little. */
static naming naming_of(const qn_row_sample *sample, size_t row, qn_wanted_names wanted)
{
    naming found = LACKS_NAMES;
    if (wanted.reading->options->no_header || scan_of(sample, row)->size > QN_MAX_HEADER_BYTES)
        return LACKS_NAMES;
    for (size_t i = 0; i < wanted.reading->field_count; i++) {
        const qn_wanted_field *field = &wanted.reading->fields[i];
        quern_bytes name = quern_text(field->name), rest = name;
        if (!qn_input_is_among(wanted.input, field->input) || is_folder_name(wanted.folders, name))
            continue;
        if (!holds_name(sample, row, name))
            return LACKS_NAMES;
        bool is_small_number = qn_take_digits(&rest) < 4 && rest.size == 0;
        found = is_small_number && found != HAS_NAMES ? HAS_NUMBERS : HAS_NAMES;
    }
    return found;
}

bool qn_row_is_data(qn_row_sample *sample, size_t row, qn_wanted_names wanted)
{
    if (!qn_values_in(qn_sampled_kinds(sample, row)) || naming_of(sample, row, wanted) == HAS_NAMES)
        return false;
    body below = body_of(sample, row);
    return looks_like_data(sample, row, &below);
}

/* A row that is fuller than all above it, or set apart from them, is no ordinary row of data. */
static qn_header_choice settle_by_names(qn_row_sample *sample, qn_header_choice choice,
                                        qn_wanted_names wanted)
{
    const qn_csv_row *chosen = scan_of(sample, choice.row);
    bool in_rival = choice.rival && naming_of(sample, choice.rival, wanted) == HAS_NAMES;
    if (naming_of(sample, choice.row, wanted) == HAS_NAMES &&
        !(in_rival && scan_of(sample, choice.rival)->filled > chosen->filled))
        return (qn_header_choice){choice.row, .has_names = true};
    if (in_rival)
        return (qn_header_choice){choice.rival, .has_names = true};
    for (size_t row = 0, fullest = 0; wanted.reading->field_count && row < sample->count; row++) {
        const qn_sampled_row *sampled = &sample->rows[row];
        bool stands_out = row < choice.row || sampled->scan.filled > fullest ||
                          sampled->follows_gap || is_comment(sample, row - 1, &sampled->scan);
        if (naming_of(sample, row, wanted) == HAS_NAMES &&
            (stands_out || qn_row_heads_values(sample, row)))
            return (qn_header_choice){row, .has_names = true};
        fullest = qn_max(fullest, sampled->scan.filled);
    }
    return choice;
}

qn_header_choice qn_header_at_top(qn_row_sample *sample, qn_wanted_names wanted)
{
    return (qn_header_choice){.has_names = naming_of(sample, 0, wanted) == HAS_NAMES,
                              .has_row_names = has_row_names(sample, 0)};
}

/* The usual file, which needs no more thought. */
static bool all_fit_the_first(const qn_row_sample *sample)
{
    for (size_t row = 1; row < sample->count; row++)
        if (!qn_row_fits(scan_of(sample, row), scan_of(sample, 0)) || sample->rows[row].follows_gap)
            return false;
    return !is_lone(scan_of(sample, 0));
}

qn_header_choice qn_find_header(qn_row_sample *sample, qn_wanted_names wanted)
{
    enum { MAX_TITLES = 64 };
    qn_header_choice choice = qn_header_at_top(sample, wanted);
    if (choice.has_row_names || (choice.has_names && all_fit_the_first(sample)))
        return choice;
    for (size_t row = 1; row + 1 < sample->count && row < MAX_TITLES && !choice.rival; row++) {
        verdict found = judge(sample, choice.row, row);
        choice.row = found == MOVE ? row : choice.row;
        choice.rival = found == DOUBT ? row : 0;
    }
    choice = settle_by_names(sample, choice, wanted);
    choice.has_row_names = has_row_names(sample, choice.row);
    return choice;
}

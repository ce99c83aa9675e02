/* Typed rows: how a job writes them, and how a later job's map gets them. */
#include "records/parsers/dataset.h"

#include "base/missing.h"
#include "records/binding.h"
#include "records/parsers/row_source.h"

#include <math.h>

#define MAX_ROW_BYTES (2 * QN_GIB)
enum { MAX_BATCHED_FIELDS = 8, MAX_SHOWN_BYTES = 600 };

static void write_row(qn_rows *rows, const quern_value *cells, size_t count)
{
    if (!qn_rows_fit(rows, cells, &count))
        return;
    const quern_column *columns = rows->style->columns;
    size_t most = QN_STORED_ROW_HEAD_BYTES;
    for (size_t i = 0; i < count; i++)
        most += qn_stored_cell_room(&cells[i]);
    if (QN_UNLIKELY(most > MAX_ROW_BYTES)) {
        qn_rows_fail(rows, "a row of %zu bytes is over the limit of 2 GB", most);
    } else if (qn_rows_room(rows, most)) {
        char *first = rows->at + QN_STORED_ROW_HEAD_BYTES, *at = first;
        for (size_t i = 0; i < count; i++) {
            if (columns[i].name)
                at = qn_put_stored_cell(at, &cells[i]);
            else
                *at++ = QUERN_NULL;
        }
        qn_store32(rows->at, (uint32_t)(at - first));
        rows->at = at;
    }
}

const qn_row_format qn_dataset_rows = {"dataset", .write = write_row};

typedef struct dataset_parser {
    qn_parser parser;
    const quern_job *job;
    bool needs_records;
    qn_binding binding;
    quern_value pair[2];
    qn_region numbers; /* room for each column's text */
    qn_region line;
} dataset_parser;

/* 0 unless the whole row is there. */
static size_t row_size(quern_bytes bytes)
{
    if (bytes.size < QN_STORED_ROW_HEAD_BYTES)
        return 0;
    size_t size = QN_STORED_ROW_HEAD_BYTES + (size_t)qn_load32(bytes.data);
    return size <= bytes.size ? size : 0;
}

/* A field is always text. A double that needs an exponent is still a number in JSON. */
static QN_NOINLINE void spell_number(quern_value *cell, char room[QN_NUMBER_TEXT_BYTES])
{
    quern_bytes text = qn_value_text(cell, room);
    quern_type type = QUERN_DECIMAL;
    if (cell->type == QUERN_DOUBLE && !isfinite(cell->real))
        type = QUERN_BYTES;
    else if (cell->type == QUERN_DOUBLE && memchr(text.data, 'e', text.size))
        type = QUERN_JSON;
    *cell = (quern_value){type, .bytes = text};
}

static inline void take_row(dataset_parser *self, const char *at)
{
    quern_value *row = self->binding.row;
    for (size_t i = 0, count = self->binding.description.count; i < count; i++) {
        at = qn_take_stored_cell(at, &row[i]);
        if (row[i].type == QUERN_INT || row[i].type == QUERN_DOUBLE)
            spell_number(&row[i], self->numbers.data + i * QN_NUMBER_TEXT_BYTES);
    }
}

static bool feed_pair(dataset_parser *self, quern_bytes row, uint64_t offset, qn_feed *feed)
{
    const char *at = qn_take_stored_cell(row.data + QN_STORED_ROW_HEAD_BYTES, &self->pair[0]);
    self->pair[0] =
        (quern_value){QUERN_BYTES, .bytes = qn_value_text(&self->pair[0], self->numbers.data)};
    if (self->binding.description.count > 1)
        qn_take_stored_cell(at, &self->pair[1]);
    feed->binding = NULL;
    feed->fields = self->pair;
    return qn_feed_record(feed, row, offset);
}

/* Takes one column of rows whose next cells are `at`, as far as it holds what CSV could. Returns
 * the number of those rows. `texts` is NULL for a column that is not wanted. */
static inline size_t take_column(const char **at, size_t count, quern_bytes *texts)
{
    for (size_t row = 0; row < count; row++) {
        quern_value cell;
        at[row] = qn_take_stored_cell(at[row], &cell);
        if (!texts)
            continue;
        if (QN_UNLIKELY(cell.type != QUERN_BYTES || qn_is_null_text(cell.bytes)))
            return row;
        texts[row] = cell.bytes;
    }
    return count;
}

/* Offers the first rows to `map_rows`. Returns how many rows were looked at and not taken. */
static size_t feed_batch(dataset_parser *self, qn_window *window, qn_feed *feed)
{
    const qn_binding *binding = &self->binding;
    quern_batch fields[MAX_BATCHED_FIELDS];
    const char *at[QUERN_ROW_BATCH];
    size_t ends[QUERN_ROW_BATCH + 1] = {0}, count = 0, filled = 0;
    for (size_t size;
         count < QUERN_ROW_BATCH && (size = row_size(qn_skip(window->bytes, ends[count])));
         count++) {
        at[count] = window->bytes.data + ends[count] + QN_STORED_ROW_HEAD_BYTES;
        ends[count + 1] = ends[count] + size;
    }
    for (size_t column = 0; column < binding->description.count && filled < binding->field_count;
         column++) {
        const quern_batch *first = NULL;
        for (size_t i = 0; i < binding->field_count; i++) {
            if (binding->field_columns[i] != column)
                continue;
            if (first)
                memcpy(fields[i].texts, first->texts, count * sizeof *first->texts);
            else
                count = take_column(at, count, fields[i].texts);
            first = &fields[i];
            filled++;
        }
        if (!first)
            take_column(at, count, NULL);
    }
    count = filled == binding->field_count ? count : 0;
    qn_binding_attach(&self->binding, feed);
    size_t taken = count ? qn_feed_batch(feed, fields, count) : 0;
    qn_window_consume(window, ends[taken]);
    return QUERN_ROW_BATCH - taken;
}

static quern_status feed_row(dataset_parser *self, quern_bytes row, uint64_t offset, qn_feed *feed,
                             quern_error *err)
{
    qn_binding *binding = &self->binding;
    take_row(self, row.data + QN_STORED_ROW_HEAD_BYTES);
    size_t count = binding->description.count;
    /* As in text, a pair without a value is its key alone. */
    count -= count == 2 && binding->row[1].type == QUERN_NULL &&
             binding->description.format->writes == &qn_text_rows;
    if (self->needs_records)
        QN_TRY(qn_record_of_cells(binding->row, count, self->job, &self->line, &row, err));
    qn_binding_feed(binding, feed, row, offset);
    return QUERN_OK;
}

static quern_status parse(qn_parser *parser, qn_window *window, uint64_t stop, qn_feed *feed,
                          quern_error *err)
{
    (void)stop; /* a piece is read whole */
    dataset_parser *self = (dataset_parser *)parser;
    bool batches = feed->map_rows && self->binding.field_count <= MAX_BATCHED_FIELDS;
    for (size_t size, singles = 0; qn_feed_is_open(feed) && (size = row_size(window->bytes));) {
        if (batches && singles == 0) {
            singles = feed_batch(self, window, feed);
            continue;
        }
        quern_bytes row = {window->bytes.data, size};
        if (self->job->map_pair)
            feed_pair(self, row, window->offset, feed);
        else
            QN_TRY(feed_row(self, row, window->offset, feed, err));
        singles--;
        feed->line++;
        qn_window_consume(window, size);
    }
    if (window->at_end && window->bytes.size && qn_feed_is_open(feed))
        return qn_error(err, QUERN_DAMAGED, "the last row is cut short");
    return QUERN_OK;
}

static void close_parser(qn_parser *parser)
{
    dataset_parser *self = (dataset_parser *)parser;
    qn_binding_release(&self->binding);
    qn_region_release(&self->numbers);
    qn_region_release(&self->line);
}

static quern_status open_parser(qn_parser **parser, const qn_reading *reading, quern_bytes layout,
                                qn_budget *budget, quern_error *err)
{
    static const qn_parser_ops ops = {.parse = parse, .close = close_parser};
    const quern_job *job = reading->job;
    if (job->records == QUERN_WHOLE_FILES || job->records == QUERN_FIXED_SIZE)
        return qn_error(err, QUERN_USAGE, "this job reads neither lines, rows nor pairs");
    /* The rows were within the limit of the job that made them. */
    QN_TRY(qn_parser_new(parser, sizeof(dataset_parser),
                         (qn_parser){&ops, .framing_bytes = MAX_ROW_BYTES}, err));
    dataset_parser *self = (dataset_parser *)*parser;
    self->job = job;
    self->needs_records = !job->reads_only_fields || reading->options->trace;
    self->pair[1] = QN_NULL_CELL;
    self->line.budget = self->numbers.budget = budget;
    QN_TRY(qn_binding_open(&self->binding, reading, &(qn_unwire){layout, false}, budget, err));
    self->binding.is_like_schema = false; /* a record's text does not hold its cells exactly */
    size_t count = self->binding.description.count;
    if (job->map_pair && count > 2)
        return qn_error(err, QUERN_USAGE, "this job maps over pairs, and these rows have %zu cells",
                        count);
    return qn_region_reserve(&self->numbers, (count + 1) * QN_NUMBER_TEXT_BYTES, err);
}

#define FORMAT(name, ...)                                                                          \
    {                                                                                              \
        "dataset" name, .binary = true, .open = open_parser, __VA_ARGS__                           \
    }
static const qn_format formats[] = {
    FORMAT("", .writes = &qn_csv_rows, .has_nulls = true, .shown_name = "database"),
    FORMAT(":csv", .writes = &qn_csv_rows),
    FORMAT(":tsv", .writes = &qn_tsv_rows),
    FORMAT(":jsonl", .writes = &qn_json_rows, .has_nulls = true),
    FORMAT(":text", .writes = &qn_text_rows),
};

const qn_format *qn_dataset_format_for(const qn_row_style *style)
{
    bool is_like_a_table = style->format == &qn_csv_rows && style->quotes_empty;
    for (size_t i = 1; i < QN_COUNT_OF(formats) && !is_like_a_table; i++)
        if (formats[i].writes == style->format)
            return &formats[i];
    return formats;
}

const qn_format *qn_dataset_format_named(const char *name)
{
    for (size_t i = 0; name && i < QN_COUNT_OF(formats); i++)
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    return NULL;
}

static void show_cell(const char *name, const quern_value *cell, qn_wire *text)
{
    char room[QN_NUMBER_TEXT_BYTES];
    if (cell->type == QUERN_NULL || text->size > MAX_SHOWN_BYTES)
        return;
    qn_wire_printf(text, "%s%s=", text->size ? ", " : "", qn_excerpt_of(quern_text(name)).text);
    qn_wire_printf(text, "'%s'", qn_excerpt_of(qn_value_text(cell, room)).text);
}

void qn_show_stored_row(const qn_feed *feed, bool is_typed, qn_wire *text)
{
    if (!is_typed) {
        qn_wire_printf(text, "'%s'", qn_excerpt_of(feed->record).text);
    } else if (!feed->binding) {
        show_cell("key", &feed->fields[0], text);
        show_cell("value", &feed->fields[1], text);
    } else {
        const qn_description *description = &feed->binding->description;
        for (size_t i = 0; i < description->count; i++)
            show_cell(description->columns[i].name, &feed->binding->row[i], text);
    }
}

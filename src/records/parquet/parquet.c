/* Parquet as an input format.
 *
 * The planner reads a large file's footer, and cuts it between row groups. Each split's request has
 * what its task needs of those groups, so the footer is read once, however many splits there are.
 * The task of a small file reads the footer itself. */
#include "records/json/members.h"
#include "records/parquet/row_reader.h"
#include "records/results/rows.h"

#define MOST_REQUEST_BYTES (256 * QN_KIB)
#define LEAST_READ_BYTES (4 * QN_KIB)
#define MOST_LOCAL_READ_BYTES (32 * QN_KIB) /* a larger page goes straight to its place */
#define MOST_REMOTE_READ_BYTES (16 * QN_MIB)

typedef struct parquet_parser {
    qn_parser parser;
    qn_pq_rows rows;
    qn_budget *budget;
} parquet_parser;

static quern_status describe_file(const qn_reading *reading, qn_input_file file, qn_budget *budget,
                                  qn_opening *opening, quern_error *err)
{
    QN_SCOPED(qn_pq_footer) footer = {0};
    QN_TRY(qn_pq_footer_open(&footer, file, budget, err));
    return qn_pq_save_layout(reading, qn_wire_content(&footer.schema), opening, budget, err);
}

/* A file gets here by its name or by --format, if its first bytes are not Parquet's. */
static quern_status refuse_text(const qn_reading *reading, qn_window *window, qn_opening *opening,
                                quern_error *err)
{
    (void)reading, (void)window, (void)opening;
    return qn_error(err, QUERN_FAILED,
                    "this is not a Parquet file, as it does not start with " QN_PQ_MAGIC
                    "; if it is text, give its --format");
}

static quern_status next_group(parquet_parser *self, qn_pq_footer *footer, qn_pq_group *group,
                               quern_error *err)
{
    const qn_pq_cells *cells = &self->rows.cells;
    return qn_pq_footer_next_group(footer, &cells->schema, cells->needs, group, err);
}

/* Each cut is at the end of the row group that is nearest to an even share. */
static quern_status cut_file(qn_parser *parser, qn_input_file file, uint64_t range_bytes,
                             const qn_range_list *ranges, quern_error *err)
{
    parquet_parser *self = (parquet_parser *)parser;
    QN_SCOPED(qn_pq_footer) footer = {0};
    QN_SCOPED(qn_wire) request = {0};
    /* The footer has fitted the budget once, and the planner must not fail for it now. */
    QN_TRY(qn_pq_footer_open(&footer, file, NULL, err));
    uint64_t size = file.input->stamp.size, share = size / qn_divide_up(size, range_bytes);
    for (uint64_t goal = share; footer.groups_left;) {
        qn_pq_group group;
        QN_TRY(next_group(self, &footer, &group, err));
        qn_pq_group_save(&group, &request);
        QN_TRY(qn_wire_check(&request, err));
        uint64_t rounded = footer.reached + group.bytes / 2;
        if (footer.groups_left && (rounded >= goal || request.size > MOST_REQUEST_BYTES)) {
            QN_TRY(ranges->add(ranges->context, footer.reached, qn_wire_content(&request), err));
            request.size = 0;
            goal = (rounded / share + 1) * share;
        }
    }
    return ranges->add(ranges->context, size, qn_wire_content(&request), err);
}

static quern_status read_whole(parquet_parser *self, qn_input_file file, quern_error *err)
{
    QN_SCOPED(qn_pq_footer) footer = {0};
    QN_TRY(qn_pq_footer_open(&footer, file, self->budget, err));
    while (footer.groups_left && qn_feed_is_open(self->rows.feed)) {
        qn_pq_group group;
        QN_TRY(next_group(self, &footer, &group, err));
        QN_TRY(qn_pq_read_group(&self->rows, &group, err));
    }
    return QUERN_OK;
}

static quern_status read_requested(parquet_parser *self, quern_bytes request, quern_error *err)
{
    qn_unwire in = {request, false};
    while (in.rest.size && qn_feed_is_open(self->rows.feed)) {
        qn_pq_group group = qn_pq_group_load(&in);
        QN_TRY(qn_unwire_check(&in, err));
        QN_TRY(qn_pq_read_group(&self->rows, &group, err));
    }
    return QUERN_OK;
}

/* The columns share a part of the budget to read ahead. Each remote read is a request. */
static size_t choose_read_bytes(const parquet_parser *self, qn_input_file file)
{
    const qn_pq_cells *cells = &self->rows.cells;
    size_t share = self->budget->limit_bytes / 8 / (cells->flat_count + cells->cursor_count + 1);
    return qn_clamp(share, LEAST_READ_BYTES,
                    qn_input_is_remote(file.input) ? MOST_REMOTE_READ_BYTES
                                                   : MOST_LOCAL_READ_BYTES);
}

static quern_status read_file(qn_parser *parser, qn_input_file file, const quern_bytes *request,
                              qn_feed *feed, _Atomic uint64_t *done_bytes, quern_error *err)
{
    parquet_parser *self = (parquet_parser *)parser;
    qn_pq_rows *rows = &self->rows;
    rows->feed = feed;
    rows->done_bytes = done_bytes;
    rows->cells.pages.file = file;
    rows->cells.pages.read_bytes = choose_read_bytes(self, file);
    if (rows->reading->options->explode)
        qn_feed_count(feed, QN_EXPLODED_COUNTER, rows->cells.exploded != NULL);
    return request ? read_requested(self, *request, err) : read_whole(self, file, err);
}

static void close_parser(qn_parser *parser)
{
    qn_pq_rows_release(&((parquet_parser *)parser)->rows);
}

static quern_status open_parser(qn_parser **parser, const qn_reading *reading, quern_bytes layout,
                                qn_budget *budget, quern_error *err)
{
    static const qn_parser_ops ops = {.close = close_parser};
    static const qn_file_ops file_ops = {cut_file, read_file};
    if (!reading->as_rows && reading->job->writes_records && !reading->options->format)
        return qn_error(err, QUERN_FAILED,
                        "this is a Parquet file, but the inputs are being read as lines; give "
                        "--format parquet, or name only tables");
    QN_TRY(qn_parser_new(parser, sizeof(parquet_parser), (qn_parser){&ops, .file_ops = &file_ops},
                         err));
    parquet_parser *self = (parquet_parser *)*parser;
    qn_pq_rows *rows = &self->rows;
    self->budget = budget;
    rows->reading = reading;
    rows->chunks.budget = rows->record.budget = rows->exploded.budget = budget;
    rows->constants.budget = budget;
    return qn_pq_cells_open(&rows->cells, reading, layout, budget, err);
}

const qn_format qn_parquet_format = {
    "parquet",           .describe = refuse_text, .describe_file = describe_file,
    .open = open_parser, .writes = &qn_csv_rows,  .has_nulls = true,
    .has_paths = true};

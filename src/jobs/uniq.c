/* quern uniq: each distinct line or row once, in byte order. */
#include "jobs/jobs.h"
#include "jobs/whole_rows.h"

static void map_line(quern_task *task, quern_bytes line)
{
    quern_emit_int(task, line, 1);
}

static void reduce_to_line(quern_task *task, quern_bytes line, quern_values *counts)
{
    (void)counts;
    quern_emit(task, line, (quern_bytes){0});
}

/* ---- Rows: a key is each cell's text and type, so quotes and the order of columns do not count */

typedef struct plan {
    size_t cell_count, column_count; /* with --count, one more */
} plan;

typedef struct state {
    quern_buffer text;
    quern_value cells[];
} state;

static void map_row(quern_task *task, quern_bytes record)
{
    (void)record;
    const plan *rows = quern_context(task);
    const quern_value *cells = quern_record_cells(task);
    quern_buffer *key = &((state *)quern_state(task))->text;
    key->size = 0;
    for (size_t i = 0; cells && i < rows->cell_count; i++) {
        const char type = (char)cells[i].type;
        quern_key_text(task, key, cells[i].bytes, QUERN_ASCENDING);
        quern_append(task, key, (quern_bytes){&type, 1});
    }
    quern_emit_int(task, (quern_bytes){key->data, key->size}, 1);
}

static void reduce_to_row(quern_task *task, quern_bytes key, quern_values *counts)
{
    const plan *rows = quern_context(task);
    state *row = quern_state(task);
    row->text.size = 0;
    /* With room for all of it, the text does not move while cells point into it. */
    if (!quern_reserve(task, &row->text, key.size + 1))
        return;
    for (size_t i = 0; i < rows->cell_count; i++) {
        size_t start = row->text.size;
        if (!quern_key_take_text(task, &key, QUERN_ASCENDING, &row->text))
            return;
        row->cells[i] = (quern_value){(quern_type)*key.data,
                                      .bytes = {row->text.data + start, row->text.size - start}};
        key = (quern_bytes){key.data + 1, key.size - 1};
    }
    quern_value *total = &row->cells[rows->cell_count];
    *total = (quern_value){QUERN_INT, .integer = 0};
    for (int64_t count; quern_next_int(counts, &count);)
        total->integer += count;
    quern_emit_row(task, row->cells, rows->column_count);
}

static const quern_column columns[] = {{"line", QUERN_BYTES}, {"count", QUERN_INT}};

static void prepare_for_rows(quern_task *task, quern_job *job)
{
    plan *rows = job->context = quern_alloc(task, sizeof *rows);
    if (!rows || !qn_want_whole_rows(task, job))
        return;
    rows->cell_count = job->column_count;
    if (quern_param(task, "count"))
        qn_add_column(task, job, rows->cell_count, columns[1]);
    rows->column_count = job->column_count;
    job->map = map_row;
    job->reduce = reduce_to_row;
    job->state_size = sizeof(state) + (rows->cell_count + 1) * sizeof(quern_value);
}

static void prepare(quern_task *task, quern_job *job)
{
    if (quern_param(task, "by")) {
        qn_prepare_uniq_by(task, job);
        return;
    }
    quern_ignore_order(task);
    if (quern_param(task, "order-by") || quern_param(task, "keep")) {
        quern_fail(task, "--order-by and --keep need --by FIELD");
    } else if (quern_input_has_rows(task)) {
        prepare_for_rows(task, job);
    } else if (!quern_param(task, "count")) {
        job->reduce = reduce_to_line;
        job->column_count = 1;
    }
}

const quern_job qn_uniq_job = {
    .prepare = prepare,
    .map = map_line,
    .fold = &quern_sum,
    .columns = columns,
    .column_count = 2,
    .writes_records = true,
    .pure = true,
};

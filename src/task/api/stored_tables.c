#include "task/api/stored_tables.h"

#include "task/api/side_table.h"

void qn_stored_table_save(const qn_stored_rows *rows, qn_wire *list)
{
    qn_wire_number(list, rows->column_count);
    qn_wire_number(list, rows->is_text);
    qn_wire_number(list, (unsigned char)rows->line_end);
    qn_wire_bytes(list, qn_bytes(rows->pieces, rows->count * sizeof *rows->pieces));
}

/* Returns its pieces, which are not aligned. */
static quern_bytes load_table(qn_unwire *list, qn_stored_rows *rows)
{
    *rows = (qn_stored_rows){.column_count = qn_unwire_number(list)};
    rows->is_text = qn_unwire_number(list);
    rows->line_end = (char)qn_unwire_number(list);
    return qn_unwire_bytes(list);
}

void qn_stored_tables_list_pieces(quern_bytes list, qn_wire *pieces)
{
    qn_unwire in = {list, false};
    qn_stored_rows unused;
    for (size_t count = list.size ? qn_unwire_count(&in) : 0; count; count--)
        qn_wire_raw(pieces, load_table(&in, &unused));
}

static qn_stored_rows load_rows(quern_task *task, qn_unwire *list)
{
    qn_stored_rows rows;
    quern_bytes pieces = load_table(list, &rows);
    if ((rows.pieces = quern_alloc(task, pieces.size + 1))) {
        qn_put((char *)rows.pieces, pieces);
        rows.count = pieces.size / sizeof *rows.pieces;
    }
    return rows;
}

static quern_status fill(quern_task *task, quern_table *table, const qn_stored_rows *rows,
                         quern_error *err)
{
    quern_value *cells = quern_alloc(task, (rows->column_count + 1) * sizeof *cells);
    quern_buffer packed = {0};
    qn_reader *reader;
    QN_TRY(qn_stored_rows_reader(&reader, task->attempt->runtime->store, rows, err));
    QN_SCOPED(qn_window) window = {.memory = {.budget = &task->attempt->budget}};
    qn_window_reset(&window, reader, 0);
    for (bool found; !quern_failed(task); packed.size = 0) {
        QN_TRY(qn_next_stored_row(&window, rows, cells, &found, err));
        if (!found)
            break;
        char room[QN_NUMBER_TEXT_BYTES];
        if (quern_pack_cells(task, &packed, cells + 1, qn_max(rows->column_count, 1) - 1))
            qn_side_table_add(task, table, qn_value_text(cells, room), quern_buffer_bytes(&packed));
    }
    return QUERN_OK;
}

void qn_stored_tables_load(quern_task *task, qn_runtime *runtime)
{
    qn_unwire list = {runtime->table_list, false};
    size_t count = list.rest.size ? qn_unwire_count(&list) : 0;
    runtime->tables = count ? quern_alloc(task, count * sizeof(quern_table *)) : NULL;
    for (size_t i = 0; i < count && !quern_failed(task); i++) {
        quern_error err;
        qn_stored_rows rows = load_rows(task, &list);
        quern_table *table = runtime->tables[runtime->table_count++] = qn_side_table_new(task);
        qn_task_check(task, fill(task, table, &rows, &err), &err);
        if (task->attempt->status != QUERN_OK)
            qn_error_prefix(&task->attempt->error, "side_tables[%zu]", i);
    }
}

const quern_table *quern_side_table(quern_task *task, size_t index)
{
    const qn_runtime *runtime = task->attempt->runtime;
    if (index < runtime->table_count)
        return runtime->tables[index];
    if (!runtime->store)
        quern_fail(task, "`prepare` runs before there are side tables");
    else
        qn_attempt_fail(task->attempt, QUERN_USAGE, "the job needs `side_tables[%zu]`", index);
    return NULL;
}

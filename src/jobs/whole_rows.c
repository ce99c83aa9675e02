#include "jobs/whole_rows.h"

bool qn_want_whole_rows(quern_task *task, quern_job *job)
{
    const quern_schema *schema = quern_want_records(task, QUERN_ALL_INPUTS);
    if (schema) {
        job->columns = schema->columns;
        job->column_count = schema->column_count;
        job->records = QUERN_LINES;
    }
    return schema != NULL;
}

void qn_add_column(quern_task *task, quern_job *job, size_t place, quern_column column)
{
    quern_column *columns = quern_alloc(task, (job->column_count + 1) * sizeof *columns);
    if (!columns)
        return;
    for (size_t i = 0; i < job->column_count; i++)
        columns[i + (i >= place)] = job->columns[i];
    columns[place] = column;
    job->columns = columns;
    job->column_count++;
}

const quern_column *qn_find_computed(const quern_schema *computed, const char *name)
{
    for (size_t i = computed->column_count; i-- > 0;)
        if (strcmp(computed->columns[i].name, name) == 0)
            return &computed->columns[i];
    return NULL;
}

void qn_pass_row_on(quern_task *task, quern_bytes record)
{
    (void)record;
    quern_emit_encoded(task, quern_encode_record(task));
}

void qn_emit_lines(quern_task *task, quern_bytes key, quern_values *lines)
{
    (void)key;
    for (quern_bytes line; quern_next_value(lines, &line);)
        quern_emit(task, line, (quern_bytes){0});
}

void qn_emit_rows(quern_task *task, quern_bytes key, quern_values *rows)
{
    (void)key;
    for (quern_bytes row; quern_next_value(rows, &row);)
        quern_emit_encoded(task, row);
    quern_bytes keys[QUERN_SINGLE_BATCH];
    quern_value singles[QUERN_SINGLE_BATCH];
    for (size_t count; (count = quern_next_singles(rows, keys, singles));)
        for (size_t i = 0; i < count; i++)
            quern_emit_encoded(task, singles[i].bytes);
}

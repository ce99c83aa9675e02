/* quern uniq: each distinct line once, in byte order. */
#include "jobs/jobs.h"

static void map(quern_task *task, quern_bytes line)
{
    quern_emit_int(task, line, 1);
}

static void reduce_to_line(quern_task *task, quern_bytes line, quern_values *counts)
{
    (void)counts;
    quern_emit(task, line, (quern_bytes){0});
}

static void prepare(quern_task *task, quern_job *job)
{
    if (quern_param(task, "count"))
        return;
    job->reduce = reduce_to_line;
    job->column_count = 1;
}

static const quern_column columns[] = {{"line", QUERN_BYTES}, {"count", QUERN_INT}};

const quern_job qn_uniq_job = {
    .prepare = prepare,
    .map = map,
    .fold = &quern_sum,
    .columns = columns,
    .column_count = 2,
    .writes_records = true,
    .pure = true,
};

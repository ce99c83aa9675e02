/* quern sort: the engine sorts by key, so the line is the key and there is nothing else to do. */
#include "jobs/jobs.h"

static void map(quern_task *task, quern_bytes line)
{
    quern_emit(task, line, (quern_bytes){0});
}

static const quern_column columns[] = {{"line", QUERN_BYTES}};

const quern_job qn_sort_job = {
    .map = map,
    .reduce = quern_identity,
    .columns = columns,
    .column_count = 1,
    .writes_records = true,
    .pure = true,
};

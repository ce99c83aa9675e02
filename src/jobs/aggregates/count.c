/* --count and --distinct. */
#include "jobs/aggregates/aggregate.h"

static quern_value count(quern_task *task, qn_summary *group)
{
    (void)task;
    return (quern_value){QUERN_INT, .integer = *group->rows};
}

static void count_each(quern_task *task, const qn_lone_groups *groups, size_t measure_at,
                       quern_buffer *room, quern_value *cells)
{
    (void)task, (void)measure_at, (void)room;
    for (size_t i = 0; i < groups->count; i++)
        cells[i * groups->step] = (quern_value){QUERN_INT, .integer = groups->rows[i]};
}

static quern_value distinct(quern_task *task, qn_summary *group)
{
    (void)task;
    return (quern_value){QUERN_INT, .integer = group->words[0]};
}

const qn_aggregate_kind qn_count_aggregate = {QUERN_INT, count, .needs = QN_NEEDS_ROWS,
                                              .result_each = count_each};
const qn_aggregate_kind qn_distinct_aggregate = {QUERN_INT, distinct, .needs = QN_NEEDS_DISTINCT};

/* --sum and --mean. */
#include "jobs/aggregates/aggregate.h"

/* As on paper and in SQL, 1.25 + 1.25 is 2.50. */
static quern_value sum(quern_task *task, qn_summary *group)
{
    const qn_numbers *numbers = group->numbers;
    return quern_number_value(task, &numbers->sum.number, numbers->places, &group->room);
}

static void sum_each(quern_task *task, const qn_lone_groups *groups, size_t measure_at,
                     quern_buffer *room, quern_value *cells)
{
    quern_numbers sums;
    for (size_t i = 0; i < groups->count; i++) {
        sums.digits[i] = groups->states[i][measure_at + SUM];
        sums.scales[i] = (int8_t)(groups->states[i][measure_at + HEAD] & SCALE_MASK);
    }
    quern_number_cells(task, &sums, groups->count, room, cells, groups->step);
}

static quern_value mean(quern_task *task, qn_summary *group)
{
    const qn_numbers *numbers = group->numbers;
    if (numbers->count == 0)
        return (quern_value){.type = QUERN_NULL};
    quern_total_clear(numbers->total);
    quern_total_add(numbers->total, &numbers->sum.number);
    const quern_number result = quern_total_mean(numbers->total, numbers->count);
    return quern_number_value(task, &result, 0, &group->room);
}

const qn_aggregate_kind qn_sum_aggregate = {QUERN_DECIMAL, sum, .needs = QN_NEEDS_SUM,
                                            .result_each = sum_each};
const qn_aggregate_kind qn_mean_aggregate = {QUERN_DOUBLE, mean,
                                             .needs = QN_NEEDS_SUM | QN_NEEDS_COUNT};

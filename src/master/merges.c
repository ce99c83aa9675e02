/* Merges leave each reduce task fewer runs to read. There are two kinds.
 *
 * Where memory cannot hold a block of every run, tasks merge whole runs, and no more than they
 * must.
 *
 * On a cluster, thousands of runs mean small reads long before that. So the shuffle gets two
 * levels. The runs are cut into groups, as many as there are runs in each, and the keys into a few
 * wide ranges. A task merges one such range of one group. Then a reduce task reads one run from
 * each group. At either level a task visits about the square root of the number of runs. */
#include "master/stages.h"

#include "shuffle/slices.h"

#define MERGE_RESERVE_BYTES (3 * QN_MIB / 2) /* for writing a run and its index */
/* A reduce task may overlap several wide ranges, and merged runs have fuller blocks. */
enum { GROUP_HEADROOM = 16 };

static size_t merge_cost(const qn_task_graph *graph, size_t input)
{
    return graph->plan->tuning.fan_in
               ? 1
               : qn_slices_cost(qn_run_of(graph, qn_last_stage(graph)->inputs[input]),
                                qn_link_of(graph, qn_last_stage(graph))->job.fold);
}

/* What one task can spend on reading runs. With very long pairs it will be given every slot. */
static size_t merge_allowance(const qn_task_graph *graph, size_t largest_cost)
{
    if (graph->plan->tuning.fan_in)
        return graph->plan->tuning.fan_in;
    size_t reserve = MERGE_RESERVE_BYTES + 2 * largest_cost +
                     qn_compressor_cost(qn_link_of(graph, qn_last_stage(graph))->codec);
    size_t bytes = graph->workers->smallest.slot_bytes;
    if (bytes < reserve + 4 * largest_cost + QN_MIB)
        bytes *= graph->workers->smallest.limits.slots;
    return qn_min(bytes / 8 * 7 - qn_min(bytes / 8 * 7, reserve), QN_MAX_SLICES_COST);
}

/* Merges no more than will bring the cost of the rest within the allowance, in tasks for every
 * slot. */
static quern_status merge_whole_runs(qn_task_graph *graph, size_t excess, size_t allowance,
                                     quern_error *err)
{
    qn_stage *stage = qn_last_stage(graph);
    stage->phase = QUERN_MERGE;
    size_t slots = graph->workers->slots;
    size_t goal =
        qn_divide_up(excess, qn_round_up(qn_divide_up(excess, qn_max(allowance, 1)), slots));
    for (size_t first = 0, end = 0; excess && first + 1 < stage->input_count; first = end) {
        size_t cost = 0, largest = 0; /* the merged run costs as much as its largest part */
        for (; end < stage->input_count; end++) {
            size_t next = merge_cost(graph, end);
            if (end - first >= 2 && (cost + next > allowance || cost - largest >= goal))
                break;
            cost += next;
            largest = qn_max(largest, next);
        }
        QN_TRY(qn_add_task(graph, qn_task_over(graph, first, end), false, err));
        excess -= qn_min(excess, cost - largest);
    }
    return QUERN_OK;
}

static size_t square_root(size_t number)
{
    size_t root = 1;
    while (root * root < number)
        root++;
    return root;
}

/* Adds no tasks if one level will do. */
static quern_status plan_first_level(qn_task_graph *graph, size_t groups, size_t cost,
                                     quern_error *err)
{
    qn_stage *stage = qn_last_stage(graph);
    qn_shuffle_size size;
    QN_TRY(qn_size_of_shuffle(graph, &size, err));
    size_t ahead_bytes = qn_slices_ahead_room(graph->workers->smallest.slot_bytes,
                                              cost / stage->input_count * size.runs);
    size_t parts = qn_link_of(graph, stage)->partitions;
    if (!qn_needs_two_levels(size, parts ? parts : SIZE_MAX, ahead_bytes))
        return QUERN_OK;
    size.runs = groups;
    size_t tasks = qn_affordable_ranges(size, qn_tapered_ranges(size.slots));
    return qn_plan_groups(graph, qn_clamp(tasks / groups, 1, qn_count_ranges(graph, size)), groups,
                          err);
}

quern_status qn_plan_merges(qn_task_graph *graph, quern_error *err)
{
    const qn_stage *stage = qn_last_stage(graph);
    if (stage->input_count <= 2 || stage[-1].is_first_level)
        return QUERN_OK;
    size_t cost = 0, largest = 0, groups = square_root(stage->input_count);
    for (size_t i = 0; i < stage->input_count; i++) {
        cost += merge_cost(graph, i);
        largest = qn_max(largest, merge_cost(graph, i));
    }
    if (graph->plan->tuning.wide_ranges)
        return qn_plan_groups(graph, graph->plan->tuning.wide_ranges, groups, err);
    size_t allowance = merge_allowance(graph, largest);
    /* A pool with a queue moves the shares itself, and each stage costs it a round. */
    if (qn_reads_are_dear(graph) && !graph->workers->pool->is_queue &&
        GROUP_HEADROOM * groups * largest <= allowance)
        QN_TRY(plan_first_level(graph, groups, cost, err));
    if (stage->is_first_level || cost <= allowance)
        return QUERN_OK;
    return merge_whole_runs(graph, cost - allowance, allowance, err);
}
